// Order the cells of each layer so that few links cross. A cell is a node, or a lane through which
// long links pass; `left` and `right` are its neighbours in the layers beside it. `entersAt` says
// how far down a neighbour its links attach, which orders the cells that share that neighbour.

const SWEEPS = 16;

function number(layer) {
  layer.forEach((cell, index) => (cell.index = index));
}

/** Crossings between a layer and the next, counted as inversions with a Fenwick tree. */
function crossingsAfter(layer, size) {
  const tree = new Uint32Array(size + 1);
  let crossings = 0;
  let placed = 0;
  for (const cell of layer) {
    for (const { index } of cell.right) {
      crossings += placed;
      for (let i = index + 1; i > 0; i -= i & -i) crossings -= tree[i];
    }
    for (const { index } of cell.right) {
      for (let i = index + 1; i <= size; i += i & -i) tree[i] += 1;
    }
    placed += cell.right.length;
  }
  return crossings;
}

function countCrossings(layers) {
  return layers.slice(1).reduce((sum, next, i) => sum + crossingsAfter(layers[i], next.length), 0);
}

/** Sort by where the neighbours on one side are. Cells with none there keep their places. */
function sortToward(layer, side) {
  const movable = layer.filter((cell) => cell[side].length);
  for (const cell of movable) {
    cell.pull = cell[side].reduce((sum, other) => sum + other.index + (cell.entersAt?.get(other) ?? 0), 0) / cell[side].length;
  }
  const sorted = movable.sort((a, b) => a.pull - b.pull).values();
  layer.forEach((cell, index) => cell[side].length && (layer[index] = sorted.next().value));
  number(layer);
}

function gainFromSwap(upper, lower) {
  let gain = 0;
  for (const side of ["left", "right"]) {
    for (const a of upper[side]) for (const b of lower[side]) gain += Math.sign(a.index - b.index);
  }
  return gain;
}

function swapNeighbours(layer) {
  for (let pass = 0, improved = true; improved && pass < 4; pass++) {
    improved = false;
    for (let i = 1; i < layer.length; i++) {
      if (gainFromSwap(layer[i - 1], layer[i]) > 0) {
        [layer[i - 1], layer[i]] = [layer[i], layer[i - 1]];
        improved = true;
      }
    }
    number(layer);
  }
}

/** Sorts each layer in place. */
export function reduceCrossings(layers) {
  layers.forEach(number);
  let best = { crossings: countCrossings(layers), layers: layers.map((layer) => [...layer]) };
  for (let sweep = 0; sweep < 2 || (sweep < SWEEPS && best.crossings); sweep++) {
    const [sequence, side] = sweep % 2 ? [layers.toReversed(), "right"] : [layers, "left"];
    for (const layer of sequence) sortToward(layer, side);
    sequence.forEach(swapNeighbours);
    const crossings = countCrossings(layers);
    if (crossings <= best.crossings) best = { crossings, layers: layers.map((layer) => [...layer]) };
  }
  best.layers.forEach((layer, rank) => number((layers[rank] = layer)));
}
