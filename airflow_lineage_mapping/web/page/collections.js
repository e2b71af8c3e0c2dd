// Grouping and walking, for the graph and its export.

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** A function that tells how many other datasets these edges join to one, `up` and `down`. */
export function neighbourCounter(edges) {
  const between = edges.filter(({ source, target }) => source !== target);
  const [into, out] = ["target", "source"].map((end) => groupBy(between, (edge) => edge[end]));
  const count = (some = [], end) => new Set(some.map((edge) => edge[end])).size;
  return (id) => ({ up: count(into.get(id), "source"), down: count(out.get(id), "target") });
}

/** All that can be reached from `starts` in at most `depth` steps, each with its distance. */
export function reach(starts, next, depth = Infinity) {
  const distances = new Map(starts.map((start) => [start, 0]));
  for (const [item, distance] of distances) {
    if (distance >= depth) break;
    for (const other of next(item) ?? []) if (!distances.has(other)) distances.set(other, distance + 1);
  }
  return distances;
}
