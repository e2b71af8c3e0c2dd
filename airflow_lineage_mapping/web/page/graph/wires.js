// The path of a wire between two laid-out ports, each {box, x, y, width, height}.

import { linkKey } from "../layout/layout.js";

const ARROW = 6;
const middle = (port) => port.y + port.height / 2;

function through(points) {
  const steps = points.slice(1).map(([x, y], index) => {
    const [lastX, lastY] = points[index];
    if (y === lastY) return `H${x}`;
    const half = (x + lastX) / 2;
    return `C${half} ${lastY} ${half} ${y} ${x} ${y}`;
  });
  return `M${points[0]}${steps.join("")}`;
}

/** Wires that share a lane lie side by side in it, in the order of their rows. */
function inLane(lane, port) {
  return Math.round(lane.y + lane.height * ((middle(port) - port.box.y) / port.box.height));
}

/** A column that feeds another of its own table. */
function bracket(start, end) {
  const x = start.x + start.width;
  const reach = x + 18 + Math.min(Math.abs(start.y - end.y) / 5, 26);
  return {
    line: `M${x} ${middle(start)}C${reach} ${middle(start)} ${reach} ${middle(end)} ${x + ARROW} ${middle(end)}`,
    tip: [x, middle(end), -1],
  };
}

export function wirePath(start, end, routes) {
  const { line, tip } = start.box === end.box ? bracket(start, end) : across(start, end, routes);
  const [x, y, direction] = tip;
  return { line, arrow: `M${x} ${y}l${-direction * ARROW} -3.5v7z` };
}

function across(start, end, routes) {
  const { lanes, turned } = routes.get(linkKey(start.box.id, end.box.id));
  // A turned wire leaves by the left and arrives from the right, a little below the others.
  const direction = turned ? -1 : 1;
  const drop = turned ? 6 : 0;
  const sides = ({ x, width }) => (turned ? [x + width, x] : [x, x + width]);
  const tipX = sides(end)[0];
  const arrival = [sides(end.box)[0], tipX].map((x) => [x - direction * ARROW, middle(end) + drop]);
  const points = [
    ...[start, start.box].map((part) => [sides(part)[1], middle(start) + drop]),
    ...(turned ? lanes.toReversed() : lanes).flatMap((lane) => sides(lane).map((x) => [x, inLane(lane, start)])),
    ...arrival,
  ];
  return { line: through(points), tip: [tipX, middle(end) + drop, direction] };
}
