// Cut pieces out of an exported graph, as the API's /graph cuts them out of the store.

import { groupBy, neighbourCounter, reach } from "../collections.js";

const ENDS = { upstream: ["target", "source"], downstream: ["source", "target"] };

const SIGNS = { upstream: -1, downstream: 1 };
const nodeKey = (dataset, column) => JSON.stringify([dataset, column ?? null]);

/**
 * The edges of a column's path, and for each direction the distances of its datasets. An influence on
 * a whole table goes on by table.
 */
function alongColumn(dataset, column, edges, columnEdges) {
  const node = (edge, end) => nodeKey(edge[end], edge[`${end}_column`]);
  const [path, trails, nodes] = [new Set(), {}, []];
  for (const [direction, [near, far]] of Object.entries(ENDS)) {
    const leaving = groupBy([...columnEdges, ...(near === "source" ? edges : [])], (edge) => node(edge, near));
    const reached = reach([nodeKey(dataset, column)], (key) => {
      const whole = near === "target" && leaving.get(nodeKey(JSON.parse(key)[0]));
      const found = [...(leaving.get(key) ?? []), ...(whole || [])];
      for (const edge of found) if (edge.source_column != null) path.add(edge);
      return found.map((edge) => node(edge, far));
    });
    trails[direction] = new Map([...reached].map(([key, distance]) => [JSON.parse(key)[0], distance]).reverse());
    const wholeTables = near === "target" ? [...trails[direction].keys()].map((id) => nodeKey(id)) : [];
    nodes.push([direction, [...reached.keys(), ...wholeTables]]);
  }
  return { trails, path: [...path], nodes };
}

function around(focus, edges, bundles, directions, depth) {
  const trail = (direction) => {
    const [near, far] = ENDS[direction];
    const leaving = groupBy(edges, (edge) => edge[near]);
    const entered = groupBy(bundles.flatMap((bundle) => bundle[`${near}s`].map((id) => [id, bundle])), ([id]) => id);
    const crossed = new Set();
    const across = (id) => (entered.get(id) ?? []).flatMap(([, bundle]) => (crossed.has(bundle) || !crossed.add(bundle) ? [] : bundle[`${far}s`]));
    return [direction, reach(focus, (id) => [...(leaving.get(id) ?? []).map((edge) => edge[far]), ...across(id)], depth)];
  };
  return { trails: Object.fromEntries(directions.map(trail)) };
}

/** Each dataset's depth, which is negative upstream. The nearest come first. */
function depthsOf(trails) {
  const all = Object.entries(trails).flatMap(([direction, distances]) => [...distances].map(([id, far]) => [id, far * SIGNS[direction]]));
  const depths = new Map();
  for (const [id, depth] of all.sort((a, b) => Math.abs(a[1]) - Math.abs(b[1]))) if (!depths.has(id)) depths.set(id, depth);
  return depths;
}

/** The export says of each blind spot which datasets it is one for, in each direction. */
function blindSpots(spots, trails) {
  const isOnTrail = (spot) => Object.entries(trails).some(([direction, passed]) => spot[direction].some((id) => passed.has(id)));
  return spots.filter((spot) => spot.anywhere || isOnTrail(spot));
}

/** A wide bundle has only some of its edges in the graph. These join those of its datasets that are shown. */
function joining(bundles, shown, edges) {
  const pair = ({ job, source, target }) => `${job} ${source} ${target}`;
  const present = new Set(edges.map(pair));
  return bundles.flatMap(({ job, sources, targets }) => {
    const [from, to] = [sources, targets].map((ids) => ids.filter((id) => shown.has(id)));
    const ends = from.length && to.length ? [...from.map((id) => [id, to[0]]), ...to.slice(1).map((id) => [from[0], id])] : [];
    return ends.map(([source, target]) => ({ job, source, target, type: null })).filter((edge) => edge.source !== edge.target && !present.has(pair(edge)));
  });
}

/** Part by part, so that what a limit leaves is still connected. */
function everything(datasets, edges) {
  const links = groupBy(edges.flatMap(({ source, target }) => [[source, target], [target, source]]), ([id]) => id);
  const ids = new Set();
  for (const { id } of datasets) {
    if (ids.has(id)) continue;
    for (const each of reach([id], (from) => links.get(from)?.map(([, to]) => to)).keys()) ids.add(each);
  }
  return [...ids];
}

/** By id, by name with or without its namespace, or by an ending of its name. */
export function findDataset(assets, text) {
  const isNamed = ({ id, namespace, name }) => [id, name, `${namespace}/${name}`].includes(text);
  const endsSo = ({ name }) => [".", "/"].some((mark) => `${mark}${name}`.toLowerCase().endsWith(mark + text.toLowerCase()));
  const found = [isNamed, endsSo].map((matches) => Object.values(assets).filter(matches)).find((some) => some.length);
  if (!found) throw new Error("This dataset is not in the export.");
  if (found.length > 1) throw new Error(`${found.length} datasets are named “${text}”. Search lists them.`);
  return found[0];
}

function focusOf({ assets, jobs }, { dataset, job, dag, task }) {
  if (dataset) return [findDataset(assets, dataset).id];
  if (!job && !dag) return null;
  const isChosen = (each) => (job ? each.id === job : each.dag_id === dag && (!task || each.task_id === task));
  const inside = (id) => jobs[id].children.filter((child) => child.kind !== "DAG" && jobs[child.id]).map((child) => child.id);
  const family = [...reach(Object.values(jobs).filter(isChosen).map(({ id }) => id), inside).keys()];
  const used = family.flatMap((id) => [...jobs[id].inputs, ...jobs[id].outputs]);
  return [...new Set(used.map(({ id }) => id))].filter((id) => assets[id]);
}

export function cutGraph(snapshot, question) {
  const { graph } = snapshot;
  const { column, columns, direction, depth, indirect, limit } = question;
  const followed = (edge) => indirect || edge.type !== "INDIRECT";
  const [edges, columnEdges] = [graph.edges.filter(followed), graph.column_edges.filter(followed)];
  const focus = focusOf(snapshot, question);
  const whole = () => {
    const all = new Map(everything(graph.datasets, edges).map((id) => [id, 0]));
    return { trails: { upstream: all, downstream: all } };
  };
  const directions = direction in ENDS ? [direction] : Object.keys(ENDS);
  const { trails, path, nodes = [] } = column ? alongColumn(focus[0], column, edges, columnEdges) : focus ? around(focus, edges, graph.bundles, directions, depth) : whole();
  const depths = depthsOf(trails);
  const ids = [...depths.keys()];
  const shown = new Set(ids.slice(0, limit));
  const inside = ({ source, target }) => shown.has(source) && shown.has(target);
  const drawn = [...edges.filter(inside), ...joining(graph.bundles, shown, edges)];
  const beyond = neighbourCounter(edges.filter((edge) => !inside(edge)));
  const jobsOf = (some) => new Set(some.map((edge) => edge.job));
  const [wired, wiredHere] = [jobsOf(graph.edges), jobsOf(drawn)];
  const touches = (job) => [...job.inputs, ...job.outputs].some((id) => shown.has(id));
  return {
    focus: focus ?? [],
    datasets: graph.datasets
      .filter(({ id }) => shown.has(id))
      .map((each) => ({ ...each, depth: depths.get(each.id), more_upstream: beyond(each.id).up, more_downstream: beyond(each.id).down })),
    jobs: graph.jobs.filter((job) => (wired.has(job.id) ? wiredHere.has(job.id) : touches(job))),
    edges: drawn,
    column_edges: (path ?? (columns ? columnEdges : [])).filter(inside),
    truncated: ids.length > limit,
    undrawn: {
      datasets: path ? ids.slice(limit).map((id) => ({ ...snapshot.assets[id], depth: depths.get(id) })) : [],
      column_edges: path?.filter((edge) => !inside(edge)) ?? [],
      jobs: graph.jobs,
    },
    blind_spots: blindSpots(snapshot.blind_spots[column ? "columns" : "tables"], trails),
    is_cut: nodes.some(([way, keys]) => !new Set(keys).isDisjointFrom(new Set(snapshot.cut[way].map((node) => nodeKey(...node))))),
  };
}
