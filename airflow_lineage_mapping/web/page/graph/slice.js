// Fetch the piece of the graph that an address asks for: a focus with its neighbours, the hops that
// the user added, and the whole path of the selected column.

import { groupBy, neighbourCounter } from "../collections.js";

const DEFAULT_DEPTH = 2;
const MOST_WITH_COLUMNS = 100;
const MOST_TABLES = 800;
const MOST_IN_ONE_ANSWER = 5000;
const WHOLE_PATH = 1000;

export const hasFocus = (route) => Boolean(route.focus || route.focusJob || route.dag);
export const showsColumns = (route) => route.view === "columns";
export const showsPathAlone = (route) => Boolean(route.only && route.column && showsColumns(route));

/** Too large to read, so it is shown as a map. */
export const isOverview = (slice) => slice.datasets.size > MOST_WITH_COLUMNS;

export function busiest({ datasets }) {
  const links = ({ upstream, downstream }) => upstream + downstream;
  return [...datasets.values()].reduce((a, b) => (links(b) > links(a) ? b : a)).id;
}

/**
 * The API's edges, and a half edge for a job's dataset that has none: it is only read or written.
 * Around a DAG or task, those of other jobs would only be in the way.
 */
function withHalfEdges({ edges, jobs, datasets }, { dag, task }) {
  const isWanted = (job) => !dag || (job.dag_id === dag && (!task || job.task_id === task));
  const shown = new Set(datasets.map(({ id }) => id));
  const byJob = groupBy(edges, (edge) => edge.job);
  const halves = jobs.filter(isWanted).flatMap(({ id, inputs, outputs }) => {
    const loose = (ids, end) => {
      const wired = new Set(byJob.get(id)?.map((edge) => edge[end]));
      return ids.filter((each) => shown.has(each) && !wired.has(each)).map((each) => ({ job: id, [end]: each }));
    };
    return [...loose(inputs, "source"), ...loose(outputs, "target")];
  });
  return [...edges, ...halves];
}

/** Add to each dataset how many neighbours it has in all, which holds across answers. */
function withTotals({ datasets, edges }) {
  const neighbours = neighbourCounter(edges);
  return datasets.map((dataset) => {
    const { up, down } = neighbours(dataset.id);
    return { ...dataset, upstream: dataset.more_upstream + up, downstream: dataset.more_downstream + down };
  });
}

// Of two answers about the same thing, the earlier wins.
const byId = (items) => new Map([...groupBy(items, ({ id }) => id)].map(([id, [first]]) => [id, first]));

/** All of a column's path, drawn or not. */
function wholeTrail({ datasets, jobs, column_edges: edges, undrawn, blind_spots: blindSpots, is_cut }) {
  return {
    datasets: byId([...datasets, ...undrawn.datasets]),
    jobs: byId([...jobs, ...undrawn.jobs]),
    columnEdges: [...edges, ...undrawn.column_edges],
    blindSpots,
    is_cut,
  };
}

function merge(answers, route) {
  const spots = groupBy(answers.flatMap((answer) => answer.blind_spots), ({ id, name }) => id ?? name);
  return {
    datasets: byId(answers.flatMap(withTotals)),
    jobs: byId(answers.flatMap((answer) => answer.jobs)),
    edges: answers.flatMap((answer) => withHalfEdges(answer, route)),
    columnEdges: answers.flatMap((answer) => answer.column_edges),
    blindSpots: [...spots.values()].map(([first]) => first),
    focus: answers[0].focus,
    truncated: answers.some((answer) => answer.truncated),
  };
}

function questions(route) {
  const columns = showsColumns(route);
  const shared = { columns, indirect: route.indirect !== "0", limit: columns ? MOST_WITH_COLUMNS : MOST_TABLES };
  const path = columns && route.column && { ...shared, columns: false, dataset: route.dataset, column: route.column, depth: WHOLE_PATH };
  if (showsPathAlone(route)) return { path, others: [] };
  const { focus: dataset, focusJob: job, dag, task, direction } = route;
  const hops = [...groupBy(route.more?.split(",") ?? [], (hop) => hop)].map(([hop, presses]) => {
    const [, side, id] = hop.match(/^(up|down)(.*)$/s);
    // As many as the limit may be drawn already, so each press asks for that many more.
    const limit = Math.min(shared.limit * (presses.length + 1), MOST_IN_ONE_ANSWER);
    return { ...shared, dataset: id, direction: `${side}stream`, depth: 1, limit };
  });
  return { path, others: [{ ...shared, dataset, job, dag, task, direction, depth: depthOf(route) }, ...hops] };
}

/** A job starts with what it reads and writes, a dataset with its neighbourhood. */
export const depthOf = (route) => Number(route.depth ?? (route.focus ? DEFAULT_DEPTH : 0));

/** Keeps the answers that the last address needed, so that selecting fetches nothing again. */
export function sliceLoader(source) {
  let kept = new Map();
  return async (route) => {
    const { path, others } = questions(route);
    const drawn = [...others, path].filter(Boolean);
    // The panel tells of indirect edges also where the drawing hides them.
    const trail = path && { ...path, indirect: true };
    const keyOf = (question) => JSON.stringify(question);
    const asked = new Map([...drawn, trail].filter(Boolean).map((question) => [keyOf(question), question]));
    const answered = new Map(await Promise.all([...asked].map(async ([key, question]) => [key, kept.get(key) ?? (await source.graph(question))])));
    kept = answered;
    const answer = (question) => answered.get(keyOf(question));
    return { ...merge(drawn.map(answer), route), path: path ? answer(path) : null, trail: trail && wholeTrail(answer(trail)), key: drawn.map(keyOf).join() };
  };
}
