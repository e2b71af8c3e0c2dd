// Put each node of a connected graph in a layer, so that links point right and stay short.

/** Turn round the links that close a cycle, and give the nodes in an order that the rest follow. */
function breakCycles(nodes) {
  const finished = [];
  const onPath = new Set();
  const seen = new Set();
  // Starting from what looks most like a source turns the feedback link, not the main flow.
  const surplus = (node) => (node.into.length ? node.out.length - node.into.length : 1e9);
  for (const root of nodes.toSorted((a, b) => surplus(b) - surplus(a))) {
    if (seen.has(root)) continue;
    const stack = [];
    const enter = (node) => {
      seen.add(node);
      onPath.add(node);
      stack.push([node, node.out.values()]);
    };
    enter(root);
    while (stack.length) {
      const [node, links] = stack.at(-1);
      const link = links.next().value;
      if (!link) {
        onPath.delete(node);
        finished.push(stack.pop()[0]);
      } else if (onPath.has(link.to)) link.turned = true;
      else if (!seen.has(link.to)) enter(link.to);
    }
  }
  const links = nodes.flatMap((node) => node.out);
  for (const node of nodes) Object.assign(node, { into: [], out: [] });
  for (const link of links) {
    if (link.turned) [link.from, link.to] = [link.to, link.from];
    link.from.out.push(link);
    link.to.into.push(link);
  }
  return finished.reverse();
}

const earliest = (node) =>
  node.into.reduce((rank, link) => Math.max(rank, link.from.rank + 1), node.between ? 1 : 0);
const latest = (node) => node.out.reduce((rank, link) => Math.min(rank, link.to.rank - 1), Infinity);

/** Sets `rank` on each node. Nodes marked `between` get layers of their own. */
export function assignRanks(nodes) {
  const ordered = breakCycles(nodes);
  for (const node of ordered) node.rank = earliest(node);
  // Each node is now as far left as it can be. Those that mostly feed others move up to them.
  for (const node of ordered.toReversed()) {
    if (node.out.length && (node.between || node.out.length >= node.into.length)) {
      node.rank = latest(node);
    }
  }
  const used = [...new Set(nodes.map((node) => node.rank))].sort((a, b) => a - b);
  const compact = new Map(used.map((rank, index) => [rank, index]));
  for (const node of nodes) node.rank = compact.get(node.rank);
}
