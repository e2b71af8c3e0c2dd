// Give ordered cells their coordinates: each as level with its neighbours as the others allow.

const ROUNDS = 24;
const NODE_GAP = 18;
const LANE_GAP = 9;
const NEARLY_LEVEL = 16;

const separation = (upper, lower) =>
  (upper.height + lower.height) / 2 + (upper.lane && lower.lane ? LANE_GAP : NODE_GAP);

/** Where a cell would like its middle to be, and how much. Lanes keep straight, and jobs to their outputs. */
function wish(cell) {
  let sum = cell.middle * 0.01;
  let weight = 0.01;
  for (const side of [cell.left, cell.right]) {
    for (const other of side) {
      const holdsOn = (cell.lane && other.lane) || (cell.between && side === cell.right);
      const pull = holdsOn ? 8 : 1 / Math.sqrt(side.length);
      sum += other.middle * pull;
      weight += pull;
    }
  }
  return [sum / weight, weight];
}

/** The closest fit to all wishes that keeps order and gaps: cells that collide move as a block. */
function settle(layer) {
  const blocks = [];
  layer.forEach((cell, index) => {
    const [wanted, weight] = wish(cell);
    const block = { start: index, sum: (wanted - cell.packed) * weight, weight };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).weight > block.sum / block.weight) {
      const above = blocks.pop();
      block.start = above.start;
      block.sum += above.sum;
      block.weight += above.weight;
    }
    blocks.push(block);
  });
  blocks.forEach(({ start, sum, weight }, index) => {
    for (const cell of layer.slice(start, blocks[index + 1]?.start)) {
      cell.middle = sum / weight + cell.packed;
    }
  });
}

/** A link that is nearly level looks like a mistake, so it is made level where there is room. */
function straighten(layer) {
  layer.forEach((cell, i) => {
    const [above, below] = [layer[i - 1], layer[i + 1]];
    const fits = ({ middle }) =>
      Math.abs(middle - cell.middle) < NEARLY_LEVEL &&
      (!above || middle - above.middle >= separation(above, cell) - 4) &&
      (!below || below.middle - middle >= separation(cell, below) - 4);
    cell.middle = (cell.left.find(fits) ?? cell).middle;
  });
}

function placeVertically(layers) {
  for (const layer of layers) {
    layer.forEach((cell, i) => {
      cell.packed = i ? layer[i - 1].packed + separation(layer[i - 1], cell) : 0;
    });
    for (const cell of layer) cell.middle = cell.packed - layer.at(-1).packed / 2;
  }
  for (let round = 0; round < ROUNDS; round++) {
    (round % 2 ? layers.toReversed() : layers).forEach(settle);
  }
  layers.forEach(straighten);
  const top = Math.min(...layers.map(([first]) => first.middle - first.height / 2));
  for (const cell of layers.flat()) cell.y = Math.round(cell.middle - cell.height / 2 - top);
  return Math.max(...layers.map((layer) => layer.at(-1).y + layer.at(-1).height));
}

/** Links that climb far need room, or they would stand on end and run into each other. */
function gapAfter(layer, least) {
  const climbs = layer.flatMap((cell) => cell.right.map((to) => Math.abs(to.middle - cell.middle)));
  const steep = climbs.sort((a, b) => a - b)[Math.floor(climbs.length * 0.85)] ?? 0;
  return Math.round(Math.min(least + steep * 0.4 + Math.max(0, layer.length - 20) * 6, 1000));
}

/** Sets `x`, `y` and `width` on each cell, and gives the size of the whole. */
export function placeCells(layers, leastGap) {
  const height = placeVertically(layers);
  let x = 0;
  let width = 0;
  for (const layer of layers) {
    const widest = layer.reduce((most, cell) => Math.max(most, cell.width), 0);
    for (const cell of layer) Object.assign(cell, { x, width: widest });
    width = x + widest;
    x = width + gapAfter(layer, leastGap);
  }
  return { width, height };
}
