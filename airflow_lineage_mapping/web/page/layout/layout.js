// A layered left-to-right layout. In: nodes {id, width, height} and links {from, to} between their
// ids, perhaps with `fromAt` and `toAt`: how far down its ends it attaches, from 0 to below 1.
// Out: a box for each node, and for each link the lanes that it passes through on its way.
// A link that closes a cycle is `turned`: it runs right to left, through lanes of its own.

import { groupBy } from "../collections.js";
import { reduceCrossings } from "./order.js";
import { placeCells } from "./place.js";
import { assignRanks } from "./ranks.js";

const PART_GAP = 56;

/** The connected parts, each in depth-first order, which is a good first order for its layers. */
function connectedParts(nodes) {
  const seen = new Set();
  const parts = [];
  for (const root of nodes) {
    const part = [];
    const stack = [root];
    while (stack.length) {
      const node = stack.pop();
      if (seen.has(node)) continue;
      seen.add(node);
      part.push(node);
      for (const link of node.into.toReversed()) stack.push(link.from);
      for (const link of node.out.toReversed()) stack.push(link.to);
    }
    if (part.length) parts.push(part);
  }
  return parts;
}

function join(left, right) {
  if (right.left.includes(left)) return;
  left.right.push(right);
  right.left.push(left);
}

/** Long links that leave one node share their lanes, like branches off a trunk. */
function addLanes(node, layers) {
  const trunk = [];
  for (const link of node.out) {
    const lanes = link.turned ? [] : trunk;
    let previous = node;
    for (let rank = node.rank + 1; rank < link.to.rank; rank++) {
      const step = rank - node.rank - 1;
      if (!lanes[step]) {
        lanes[step] = { lane: true, width: 0, height: node.laneHeight ?? 0, left: [], right: [] };
        layers[rank].push(lanes[step]);
      }
      join(previous, lanes[step]);
      link.lanes.push((previous = lanes[step]));
    }
    join(previous, link.to);
  }
}

function arrangePart(nodes, leastGap) {
  assignRanks(nodes);
  const depth = nodes.reduce((most, node) => Math.max(most, node.rank), 0) + 1;
  const layers = Array.from({ length: depth }, () => []);
  for (const node of nodes) {
    layers[node.rank].push(node);
    addLanes(node, layers);
  }
  reduceCrossings(layers);
  return { ...placeCells(layers, leastGap), cells: layers.flat() };
}

/** Stack the parts in columns, largest first, so that the whole has about the screen's shape. */
function stack(parts, tallest) {
  const corners = [];
  let [x, y, width, height] = [0, 0, 0, 0];
  for (const part of parts) {
    if (y && y + part.height > tallest) [x, y] = [width + PART_GAP + Math.round(height / 20), 0];
    corners.push([x, y]);
    width = Math.max(width, x + part.width);
    height = Math.max(height, y + part.height);
    y += part.height + (part.cells.length > 1 ? PART_GAP / 2 : PART_GAP / 4);
  }
  return { corners, width, height };
}

function pack(parts, shape) {
  parts.sort((a, b) => b.cells.length - a.cells.length);
  const total = parts.reduce((sum, part) => sum + part.height + PART_GAP, 0);
  const extent = ({ width, height }) => Math.max(width / shape, height);
  const best = Array.from({ length: 40 }, (_, tries) => stack(parts, total * 0.88 ** tries)).reduce(
    (a, b) => (extent(b) < extent(a) ? b : a),
  );
  parts.forEach((part, index) => {
    for (const cell of part.cells) {
      cell.x += best.corners[index][0];
      cell.y += best.corners[index][1];
    }
  });
  return { width: best.width, height: best.height };
}

export const linkKey = (from, to) => `${from}\n${to}`;

export function layOut(nodes, links, { leastGap = 60, shape = 1.6 } = {}) {
  const boxes = new Map(
    nodes.map((node) => [node.id, { ...node, into: [], out: [], left: [], right: [], entersAt: new Map() }]),
  );
  const routes = new Map();
  const between = links.filter(({ from, to }) => from !== to);
  for (const [key, same] of groupBy(between, ({ from, to }) => linkKey(from, to))) {
    const route = { from: boxes.get(same[0].from), to: boxes.get(same[0].to), lanes: [], turned: false };
    const mean = (end) => same.reduce((sum, link) => sum + (link[end] ?? 0), 0) / same.length;
    routes.set(key, route);
    route.from.entersAt.set(route.to, mean("toAt"));
    route.to.entersAt.set(route.from, mean("fromAt"));
    route.from.out.push(route);
    route.to.into.push(route);
  }
  const parts = connectedParts(boxes.values()).map((part) => arrangePart(part, leastGap));
  return { boxes, routes, ...pack(parts, shape) };
}
