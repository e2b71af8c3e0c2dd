// Decide what to draw for a piece of the graph: nodes (cards for datasets, pills for jobs) with
// their sizes, and the wires between them. A wire's ends are nodes, or rows of cards.

import { groupBy, neighbourCounter } from "../collections.js";
import { nameParts, sourceName } from "../format.js";
import { textWidth } from "./text.js";

export const HEADER = 46;
export const ROW = 22;
const PILL = 26;
const USUAL_ROWS = 12;
const MOST_ROWS = 40;

export const cardId = (dataset) => `d${dataset}`;
export const rowId = (dataset, column) => (column == null ? cardId(dataset) : `d${dataset} ${column}`);
export const moreId = (dataset) => `m${dataset}`;
export const jobLabel = (job) => (job.kind === "TASK" && job.task_id) || job.name;
export const subtitleOf = (dataset) =>
  [nameParts(dataset).container, dataset.technology ?? sourceName(dataset)]
    .filter(Boolean)
    .join(" · ");

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** The columns that a card has room for: those of a lit path first, in the table's order. */
function chooseRows(columns, pinned = new Set(), onlyPinned = false) {
  const chosen = new Set(columns.filter(({ name }) => pinned.has(name)).slice(0, MOST_ROWS));
  // The first pinned one is the selected one, which must show however many others there are.
  const [first] = pinned;
  for (const [index, column] of columns.entries()) {
    const usual = !onlyPinned && (index < USUAL_ROWS || columns.length <= USUAL_ROWS + 2);
    if (usual || column.name === first) chosen.add(column);
  }
  return columns.filter((column) => chosen.has(column));
}

function card(dataset, rows = [], hidden = 0) {
  const widths = [
    textWidth(nameParts(dataset).own, "title") + 70,
    Math.min(textWidth(subtitleOf(dataset), "subtitle") + 62, 210),
    ...rows.map(({ name, type }) => textWidth(name, "row") + Math.min(textWidth(type ?? "", "type"), 80) + 44),
  ];
  const lines = rows.length + Math.sign(hidden);
  return {
    id: cardId(dataset.id),
    dataset,
    rows,
    hidden,
    width: clamp(Math.max(...widths), 150, 290),
    height: HEADER + (lines && lines * ROW + 8),
    laneHeight: lines * 3,
  };
}

function pill(job, index) {
  const width = clamp(textWidth(jobLabel(job), "row") + 38, 60, 220);
  return { id: `j${job.id} ${index}`, job, between: true, width, height: PILL };
}

const onlySteer = (edges) => edges.every((edge) => edge.type === "INDIRECT");

/** One pill for each set of inputs, so that a job does not seem to feed all from all. */
function throughJob(job, edges) {
  const inputsOf = (some) =>
    [...new Set(some.map((edge) => edge.source))].filter((id) => id != null && id !== some[0].target).sort();
  const outputs = [...groupBy(edges, (edge) => edge.target).values()];
  const alike = [...groupBy(outputs, (some) => inputsOf(some).join()).values()];
  const nodes = alike.map((_, index) => pill(job, index));
  const wires = alike.flatMap((same, index) => [
    ...inputsOf(same[0]).map((source) => ({
      from: cardId(source),
      to: nodes[index].id,
      indirect: onlySteer(same.flat().filter((edge) => edge.source === source)),
    })),
    ...same
      .filter(([edge]) => edge.target != null)
      .map(([edge]) => ({ from: nodes[index].id, to: cardId(edge.target) })),
  ]);
  return { nodes, wires };
}

function tableWires(edges) {
  const between = edges.filter(({ source, target }) => source != null && target != null && source !== target);
  return [...groupBy(between, ({ source, target }) => `${source} ${target}`).values()].map((same) => ({
    from: cardId(same[0].source),
    to: cardId(same[0].target),
    indirect: onlySteer(same),
  }));
}

function distinct(wires) {
  const keyed = wires.map((wire) => [`${wire.start ?? wire.from}\n${wire.end ?? wire.to}\n${wire.indirect}`, wire]);
  return [...new Map(keyed).values()].map((wire) => ({ start: wire.from, end: wire.to, ...wire }));
}

/** Mark the cards that feed themselves, and count the neighbours of each that are not drawn. */
function annotate(cards, edges) {
  const between = edges.filter(({ source, target }) => source != null && target != null);
  const drawn = neighbourCounter(between);
  const looped = new Set(between.filter(({ source, target }) => source === target).map((edge) => edge.source));
  for (const node of cards) {
    const { id, upstream, downstream } = node.dataset;
    const { up, down } = drawn(id);
    node.feedsItself = looped.has(id);
    node.beyond = { up: upstream - up, down: downstream - down };
  }
  return cards;
}

export function tableScene({ datasets, jobs, edges }, showJobs) {
  const cards = annotate([...datasets.values()].map((dataset) => card(dataset)), edges);
  if (!showJobs) return { nodes: cards, wires: distinct(tableWires(edges)), leastGap: 70 };
  const parts = [...groupBy(edges, (edge) => edge.job)].map(([id, some]) => throughJob(jobs.get(id), some));
  return {
    nodes: [...cards, ...parts.flatMap((part) => part.nodes)],
    wires: distinct(parts.flatMap((part) => part.wires)),
    leastGap: 44,
  };
}

/**
 * `pinned` maps datasets to the columns that must show. A wire to a column that is left out ends at
 * its card's last row.
 */
export function columnScene({ datasets, edges, columnEdges }, pinned, onlyPinned) {
  const cards = [...datasets.values()].map((dataset) => {
    const all = dataset.columns ?? [];
    const rows = chooseRows(all, pinned.get(dataset.id), onlyPinned);
    return card(dataset, rows, all.length - rows.length);
  });
  // Each row that is drawn, and how far down its card it is.
  const drawn = new Map(
    cards.flatMap(({ dataset, rows, hidden }) => {
      const ids = [...rows.map(({ name }) => rowId(dataset.id, name)), ...(hidden ? [moreId(dataset.id)] : [])];
      return ids.map((id, index) => [id, (index + 1) / (ids.length + 1)]);
    }),
  );
  const portOf = (dataset, column) =>
    [rowId(dataset, column), column != null && moreId(dataset)].find((id) => id && drawn.has(id)) ?? cardId(dataset);
  const wires = columnEdges
    .map((edge) => ({
      from: cardId(edge.source),
      to: cardId(edge.target),
      start: portOf(edge.source, edge.source_column),
      end: portOf(edge.target, edge.target_column),
      indirect: edge.type === "INDIRECT",
    }))
    .filter(({ start, end }) => start !== end)
    .map((wire) => ({ ...wire, fromAt: drawn.get(wire.start), toAt: drawn.get(wire.end) }));
  const joined = new Set(wires.map(({ from, to }) => `${from}\n${to}`));
  const rest = tableWires(edges).filter(({ from, to }) => !joined.has(`${from}\n${to}`));
  return { nodes: annotate(cards, edges), wires: distinct([...rest, ...wires]), portOf, leastGap: 110 };
}
