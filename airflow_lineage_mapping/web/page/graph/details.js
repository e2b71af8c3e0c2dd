// The panel beside the graph, for the selected dataset, column or job.

import { groupBy } from "../collections.js";
import { html, setChildren } from "../dom.js";
import { containerKey, count, datasetIcon, duration, hueOf, nameParts, number, sourceName, words } from "../format.js";
import { icon } from "../icons.js";
import { changed, go, href } from "../route.js";
import { badge, code, datasetEntry, entry, facts, firstOf, gapNote, iconButton, jobEntry, jobHref, link, moment, stateBadge } from "../widgets.js";
import { nearestHops, valueFlow } from "./path.js";
import { showsPathAlone } from "./slice.js";

export const NOTHING_SELECTED = { dataset: null, column: null, job: null, only: null };
export const columnSelection = (dataset, column) => changed({ dataset, column, job: null, view: "columns" });

const action = (address, iconName, label) => html("a.button", { href: address }, icon(iconName), label);
const tags = (texts) => texts.length > 0 && html("span.cluster", null, texts.map((text) => badge(text)));

function top({ iconName, hue, title, subtitle }, ...rest) {
  const close = iconButton("close", "Close (Esc)", () => go(changed(NOTHING_SELECTED)));
  const names = html("div", null, html("h2", null, title.split(/(?<=[./])/).map((part) => [part, html("wbr")])), html("p.muted", null, subtitle));
  return html("header.stack", null, html(`div.heading.${hue}`, null, icon(iconName), names, close), rest);
}

const section = (title, ...content) => html("section.stack", null, title && html("h3", null, title), content);

function listSection(title, items, draw) {
  return items.length > 0 && section(`${title} · ${number(items.length)}`, html("div", null, firstOf(items, draw, 12)));
}

function columnList({ id, columns }) {
  const draw = ({ name, type, description }) =>
    entry({ address: columnSelection(id, name), label: name, aside: words(type), title: description ?? name });
  const list = html("div", null, firstOf(columns, draw));
  const oninput = ({ target }) => {
    const matching = columns.filter(({ name }) => name.toLowerCase().includes(target.value.trim().toLowerCase()));
    setChildren(list, matching.length ? firstOf(matching, draw) : html("p.muted", null, "No column matches."));
  };
  const label = "Filter columns";
  const filter = columns.length > 12 && html("input", { type: "search", placeholder: label, "aria-label": label, oninput });
  const none = html("p.muted", null, "No event has named a column of this dataset.");
  return section(`Columns · ${number(columns.length)}`, filter, columns.length ? list : none);
}

export function datasetDetails(asset, route) {
  const { own, container } = nameParts(asset);
  const { original } = asset;
  const renamed = original && (original.name !== asset.name || original.namespace !== asset.namespace);
  const focused = href({ focus: asset.id, dataset: asset.id, view: route.view });
  return [
    top(
      { iconName: datasetIcon(asset), hue: hueOf(asset), title: own, subtitle: container },
      asset.description && html("p", null, asset.description),
      html(
        "div.cluster",
        null,
        route.focus !== asset.id && action(focused, "focus", "Focus"),
        action(href({ page: "events", dataset: asset.id }), "events", "Events"),
      ),
    ),
    section(
      null,
      facts({
        Namespace: asset.namespace,
        Technology: asset.technology,
        "Data source": asset.data_source,
        "Emitted as": renamed && `${original.name} in ${original.namespace}`,
        Owners: asset.owners.join(", "),
        Tags: tags(asset.tags),
      }),
    ),
    listSection("Written by", asset.writers, jobEntry),
    listSection("Read by", asset.readers, jobEntry),
    columnList(asset),
  ];
}

/** The edges that one job makes with one expression, as one item. */
function hops(title, edges, end, slice) {
  const alike = groupBy(edges, (edge) => JSON.stringify([edge.job, edge.type, edge.subtype, edge.expression, edge.masking]));
  const farEnd = (edge) => {
    const [dataset, column] = [slice.datasets.get(edge[end]), edge[`${end}_column`]];
    if (column == null) return datasetEntry(dataset, { aside: "which rows it has" });
    const address = columnSelection(dataset.id, column);
    return entry({ address, label: column, aside: dataset.name, title: `${dataset.name}.${column}` });
  };
  const draw = (same) => {
    const [{ type, subtype, masking, expression, job }] = same;
    const indirect = type === "INDIRECT";
    return html(
      indirect ? "div.hop.indirect.stack" : "div.hop.stack",
      null,
      html("div", null, firstOf(same, farEnd, 12)),
      expression && code(expression),
      html(
        "div.cluster",
        null,
        badge([type ?? "DIRECT", subtype].filter(Boolean).map(words).join(" · "), indirect ? "warn" : "busy"),
        masking && badge("masked", "good"),
        html("a.clipped.muted", { href: jobHref(job) }, slice.jobs.get(job)?.name),
      ),
    );
  };
  return edges.length > 0 && section(title, firstOf([...alike.values()], draw, 12));
}

export function columnDetails(asset, route, slice) {
  const { column } = route;
  const edges = slice.path.column_edges;
  const { from, rows, to } = nearestHops(asset.id, column, edges);
  const { type, description } = asset.columns.find(({ name }) => name === column) ?? {};
  const columns = valueFlow(asset.id, column, edges).size;
  const alone = showsPathAlone(route);
  return [
    top(
      { iconName: "column", hue: hueOf(asset), title: column, subtitle: link(changed({ column: null, only: null }), asset.name) },
      description && html("p", null, description),
      facts({
        Type: type && html("code", null, type),
        Path: `${count(columns, "column")} by value, ${count(slice.path.datasets.length, "dataset")} in all`,
      }),
      html("div.cluster", null, action(changed({ only: alone ? null : 1 }), alone ? "graph" : "focus", alone ? "Show the rest" : "Only this path")),
    ),
    hops("Comes from", from, "source", slice),
    hops("Goes to", to, "target", slice),
    hops("Rows decided by", rows, "source", slice),
    from.length + to.length === 0 &&
      section(null, html("p.muted", null, "Nothing is known to feed this column or to read it. ", link(href({ page: "gaps" }), "Gaps"), " lists the SQL that could not be traced.")),
  ];
}

export function jobDetails(job, route) {
  const run = job.last_run;
  const focused = route.focusJob === job.id || route.dag;
  return [
    top(
      { iconName: "job", hue: "busy", title: job.name, subtitle: [words(job.kind) || "job", "in", job.namespace].join(" ") },
      job.description && html("p", null, job.description),
      html(
        "div.cluster",
        null,
        !focused && action(jobHref(job.id), "focus", "Focus"),
        action(href({ page: "runs", job: job.id }), "runs", "Runs"),
        action(href({ page: "events", job: job.id }), "events", "Events"),
      ),
    ),
    section(
      null,
      facts({
        "Last run": run && html("span.cluster", null, stateBadge(run.status), moment(run.started_at ?? run.ended_at)),
        Duration: duration(run?.duration),
        "Part of": job.parent && link(jobHref(job.parent.id), job.parent.name),
        "Run by": job.controlled_by && link(jobHref(job.controlled_by.id), job.controlled_by.name),
        Technology: job.technology,
        Owners: job.owners.join(", "),
        Tags: tags(job.tags),
      }) || html("p.muted", null, "No run of this job is kept."),
      run?.error && code(run.error),
    ),
    job.gaps.length > 0 && section("Not traced", job.gaps.map(gapNote)),
    job.sql && section("SQL", code(job.sql)),
    listSection("Reads", job.inputs, datasetEntry),
    listSection("Writes", job.outputs, datasetEntry),
    listSection("Runs after", job.predecessors, jobEntry),
    listSection("Runs before", job.successors, jobEntry),
    listSection("Contains", job.children, jobEntry),
  ];
}

/** A graph too large to read at once needs places to start from. */
export function startingPoints(slice, overview) {
  const busiest = [...slice.datasets.values()].sort((a, b) => b.downstream - a.downstream).slice(0, 8);
  const largest = [...groupBy(slice.datasets.values(), containerKey).values()].sort((a, b) => b.length - a.length).slice(0, 8);
  const swatch = (same) =>
    html(`p.swatch.${hueOf(same[0])}`, null, html("span.clipped", null, nameParts(same[0]).container || sourceName(same[0])), html("span.muted", null, number(same.length)));
  return [
    html(
      "header.stack",
      null,
      html("h2", null, "Where to start"),
      html("p.muted", null, "Click a table to light its lineage, and double-click to focus on it. Search finds any table, column or job."),
    ),
    section("Colours", html("div", null, largest.map(swatch))),
    section("Most read", html("div", null, busiest.map((each) => datasetEntry(each, { aside: `feeds ${number(each.downstream)}` })))),
    listSection("Recently written", overview.recent, datasetEntry),
  ];
}
