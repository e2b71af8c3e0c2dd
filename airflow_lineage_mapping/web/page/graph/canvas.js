// The drawing of a scene: lays it out, lights parts of it, and reports what the user picks.

import { groupBy, reach } from "../collections.js";
import { setChildren, svg } from "../dom.js";
import { layOut } from "../layout/layout.js";
import { drawNode } from "./shapes.js";
import { Viewport } from "./viewport.js";
import { wirePath } from "./wires.js";

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const centre = ({ x, y, width, height }) => [x + width / 2, y + height / 2];

export class Canvas {
  ports = new Map();
  wires = [];
  #nodes = new Map();
  #into = new Map();
  #out = new Map();
  #marked = [];
  #hovered = [];
  #clicked;
  #world = svg("g.world");
  element = svg(
    "svg.canvas",
    {
      tabindex: 0,
      role: "group",
      "aria-label": "Lineage graph. Arrow keys move between tables and columns, and Enter selects.",
      // The first click of two may move the drawing, so it decides what both mean.
      onclick: (event) => event.detail < 2 && this.onPick((this.#clicked = this.#portAt(event))),
      ondblclick: () => this.#clicked && this.onOpen(this.#clicked),
      onpointerover: (event) => this.#hover(this.#portAt(event)),
      onfocusin: (event) => this.#hover(this.#portAt(event)),
      onpointerleave: () => this.#hover(),
      onkeydown: (event) => this.#press(event),
    },
    this.#world,
  );
  viewport = new Viewport(this.element, this.#world);

  constructor({ onPick, onOpen }) {
    Object.assign(this, { onPick, onOpen });
  }

  #portAt({ target }) {
    return this.ports.get(target.closest("[data-port]")?.dataset.port);
  }

  /** The first of `anchors` that is drawn both before and after stays where it is on the screen. */
  draw({ nodes, wires, leastGap }, anchors = []) {
    const before = this.ports;
    const focused = this.element.contains(document.activeElement) && document.activeElement.dataset.port;
    const { width, height } = this.viewport.frame;
    const layout = layOut(nodes, wires, { leastGap, shape: width / height || 1 });
    this.#nodes = new Map([...layout.boxes].map(([id, box]) => [id, drawNode(box)]));
    this.ports = new Map([...this.#nodes.values()].flatMap(({ ports }) => ports.map((port) => [port.id, port])));
    this.wires = wires.map((wire) => {
      const { line, arrow } = wirePath(this.ports.get(wire.start), this.ports.get(wire.end), layout.routes);
      const parts = [svg("path.line", { d: line }), svg("path.arrow", { d: arrow })];
      return { ...wire, element: svg(wire.indirect ? "g.wire.indirect" : "g.wire", null, parts) };
    });
    this.#into = groupBy(this.wires, (wire) => wire.end);
    this.#out = groupBy(this.wires, (wire) => wire.start);
    const layer = (parts) => svg("g", null, [...parts].map(({ element }) => element));
    setChildren(this.#world, layer(this.wires), layer(this.#nodes.values()));
    this.viewport.setContent(layout);
    this.#keepInPlace(anchors.find((id) => before.has(id) && this.ports.has(id)), before);
    if (focused) (this.ports.get(focused) ?? this).element.focus({ preventScroll: true });
  }

  #keepInPlace(id, before) {
    if (!id) return;
    const [was, is] = [before.get(id), this.ports.get(id)];
    this.viewport.pan((was.x - is.x) * this.viewport.scale, (was.y - is.y) * this.viewport.scale);
  }

  /** The wires downstream of some nodes, and unless told otherwise those upstream. */
  wiresAround(ids, { upstream = true } = {}) {
    const ends = [["from", "to"], ...(upstream ? [["to", "from"]] : [])];
    return ends.flatMap(([from, to]) => {
      const leaving = groupBy(this.wires, (wire) => wire[from]);
      const reached = reach(ids, (id) => leaving.get(id)?.map((wire) => wire[to]));
      return [...reached.keys()].flatMap((id) => leaving.get(id) ?? []);
    });
  }

  /**
   * Mark the selected ports. With `wires`, fade all but those and their ends. With `flowing`, the
   * rows that carry a value, colour rows and wires by whether they carry or steer.
   */
  light(selected, wires, flowing) {
    for (const [element, name] of this.#marked) element.classList.remove(name);
    this.#marked = [];
    const mark = (part, name) => {
      part.element.classList.add(name);
      this.#marked.push([part.element, name]);
    };
    const carries = (...ids) => ids.every((id) => flowing.has(id) || this.ports.get(id).more);
    for (const wire of wires ?? []) {
      mark(wire, "lit");
      if (flowing && !carries(wire.start, wire.end)) mark(wire, "steering");
      wire.element.parentNode.append(wire.element);
    }
    for (const id of new Set([...selected, ...(wires ?? []).flatMap(({ start, end }) => [start, end])])) {
      const port = this.ports.get(id);
      mark(this.#nodes.get(port.box.id), "lit");
      if (flowing) mark(port, carries(id) ? "lit" : "steering");
    }
    for (const port of selected.map((id) => this.ports.get(id))) {
      mark(port.column === undefined ? this.#nodes.get(port.box.id) : port, "selected");
    }
    this.element.classList.toggle("lighting", Boolean(wires && selected.length));
  }

  #hover(port) {
    for (const { element } of this.#hovered) element.classList.remove("hovered");
    this.#hovered = [this.#into, this.#out].flatMap((wires) => wires.get(port?.id) ?? []);
    for (const { element } of this.#hovered) element.classList.add("hovered");
  }

  /** The closest port in a direction. Sideways, one at the end of a wire comes first. */
  #neighbour(port, [right, down]) {
    const [x, y] = centre(port);
    const offsets = (ports) =>
      ports
        .map((other) => ({ other, dx: centre(other)[0] - x, dy: centre(other)[1] - y }))
        .filter(({ other, dx, dy }) => dx * right + dy * down > 1 && (right || !other.expand));
    const wired = right > 0 ? this.#out.get(port.id)?.map(({ end }) => end) : this.#into.get(port.id)?.map(({ start }) => start);
    const expander = port.column === undefined && `${right > 0 ? "down" : "up"}${port.dataset}`;
    const preferred = right ? offsets([expander, ...(wired ?? [])].flatMap((id) => this.ports.get(id) ?? [])) : [];
    const cost = ({ dx, dy }) => (right ? Math.abs(dx) + 2 * Math.abs(dy) : Math.abs(dy) + 20 * Math.abs(dx));
    const candidates = preferred.length ? preferred : offsets([...this.ports.values()]);
    return candidates.sort((a, b) => cost(a) - cost(b))[0]?.other;
  }

  #move(port, step) {
    const start = this.element.querySelector(".selected[data-port], .selected > [data-port]");
    const next = port ? this.#neighbour(port, step) : (this.ports.get(start?.dataset.port) ?? [...this.ports.values()][0]);
    if (!next) return;
    next.element.focus({ preventScroll: true });
    this.viewport.read(next);
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const port = this.#portAt(event);
    const step = STEPS[event.key];
    const slide = () => this.viewport.pan(-80 * step[0], -80 * step[1]);
    const pick = () => port && this.onPick(port);
    const action = step
      ? () => (event.shiftKey ? slide() : this.#move(port, step))
      : {
          Enter: pick,
          " ": pick,
          f: () => port && this.onOpen(port),
          "+": this.viewport.zoomIn,
          "=": this.viewport.zoomIn,
          "-": this.viewport.zoomOut,
          0: () => this.viewport.fit(),
        }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
