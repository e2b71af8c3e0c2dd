// Pan and zoom by drag, wheel, pinch and key, with a small map of the whole when it does not fit.

import { setChildren, svg } from "../dom.js";

const MARGIN = { top: 26, side: 36, bottom: 64 };
// Below this zoom, names cannot be read.
const READABLE = 0.5;
const ZOOM_STEP = 1.3;
const MOST_ZOOM = 2.5;
const DRAG_THRESHOLD = 4;

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  size = { width: 1, height: 1 };
  /** How much of the top the controls hide. */
  covered = 0;
  #pointers = new Map();
  #travel = 0;
  #isWhole = false;
  #window = svg("rect.window");
  minimap = svg("svg.minimap", {
    "aria-hidden": "true",
    onpointerdown: (event) => this.#steer(event),
    onpointermove: (event) => event.buttons && this.#steer(event),
  });

  constructor(canvas, world) {
    Object.assign(this, { canvas, world });
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.isPrimary) this.#pointers.clear();
      this.#pointers.set(event.pointerId, event);
      this.#travel = 0;
    });
    canvas.addEventListener("pointermove", (event) => this.#drag(event));
    for (const name of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(name, (event) => this.#pointers.delete(event.pointerId));
    }
    // The click that ends a drag selects nothing.
    const swallow = (event) => this.#travel > DRAG_THRESHOLD && event.stopImmediatePropagation();
    canvas.addEventListener("click", swallow, true);
    new ResizeObserver(() => canvas.isConnected && this.resized()).observe(canvas);
  }

  get frame() {
    return this.canvas.getBoundingClientRect();
  }

  get #top() {
    return MARGIN.top + this.covered;
  }

  setContent({ width, height, boxes }) {
    this.size = { width, height };
    const outline = [...boxes.values()].map(
      (box) => `M${box.x} ${box.y}h${box.width}v${box.height}h${-box.width}z`,
    );
    this.minimap.setAttribute("viewBox", `0 0 ${width} ${height}`);
    setChildren(this.minimap, svg("path", { d: outline.join("") }), this.#window);
  }

  #scaleToFit({ width, height }) {
    const frame = this.frame;
    const across = (frame.width - 2 * MARGIN.side) / width;
    return Math.max(0.005, Math.min(1.1, across, (frame.height - this.#top - MARGIN.bottom) / height));
  }

  /** Show the whole. If that would be too small to read, show the part around `box`, if given. */
  fit(box) {
    const whole = this.#scaleToFit(this.size);
    this.scale = box && whole < READABLE ? 0.8 : whole;
    this.#centre(this.scale > whole ? box : { x: 0, y: 0, ...this.size });
    this.#isWhole = this.scale === whole;
  }

  #centre({ x, y, width, height }) {
    const frame = this.frame;
    // No room goes to the void beyond the drawing, so along an axis where all fits, all is shown.
    const middle = (start, length, all, room) => {
      const half = Math.min(room / this.scale, all) / 2;
      return Math.max(half, Math.min(start + length / 2, all - half));
    };
    const tall = frame.height - this.#top - MARGIN.bottom;
    this.x = frame.width / 2 - middle(x, width, this.size.width, frame.width - 2 * MARGIN.side) * this.scale;
    this.y = this.#top + tall / 2 - middle(y, height, this.size.height, tall) * this.scale;
    this.#apply();
  }

  /** Bring a box into view, large enough to read. */
  read(box) {
    if (this.scale < READABLE) this.fit(box);
    this.reveal(box);
  }

  /** A panel or the window changed the room. What was shown whole stays whole, if it stays readable. */
  resized() {
    if (this.#isWhole && this.#scaleToFit(this.size) >= Math.min(READABLE, this.scale * 0.9)) this.fit();
    else this.#apply();
  }

  /** Move just enough to bring a box into view. */
  reveal(box) {
    const { width, height } = this.frame;
    const nudge = (start, length, low, high) => Math.max(low - start, Math.min(0, high - start - length));
    const { x, y, scale } = this;
    this.pan(
      nudge(x + box.x * scale, box.width * scale, MARGIN.side, width - MARGIN.side),
      nudge(y + box.y * scale, box.height * scale, this.#top, height - MARGIN.bottom),
    );
  }

  pan(right, down) {
    // Not for the rounding errors of a box that is at the margin already.
    this.#isWhole &&= Math.hypot(right, down) < 1;
    this.x += right;
    this.y += down;
    this.#apply();
  }

  zoomIn = () => this.#zoom(ZOOM_STEP);
  zoomOut = () => this.#zoom(1 / ZOOM_STEP);

  #zoom(factor, clientX, clientY) {
    const frame = this.frame;
    const x = clientX === undefined ? frame.width / 2 : clientX - frame.x;
    const y = clientY === undefined ? frame.height / 2 : clientY - frame.y;
    const least = Math.min(0.3, this.#scaleToFit(this.size) * 0.7);
    const change = Math.max(least, Math.min(MOST_ZOOM, this.scale * factor)) / this.scale;
    this.scale *= change;
    this.#isWhole = false;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 30 : 1;
    // A trackpad's pinch arrives as small wheel steps with ctrlKey set.
    const speed = event.ctrlKey && Math.abs(event.deltaY) < 40 ? 0.01 : 0.002;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(-event.deltaX * unit, 0);
    else this.#zoom(Math.exp(-event.deltaY * unit * speed), event.clientX, event.clientY);
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before || !event.buttons) return;
    this.#pointers.set(event.pointerId, event);
    const [right, down] = [event.clientX - before.clientX, event.clientY - before.clientY];
    this.#travel += Math.hypot(right, down);
    if (this.#travel > DRAG_THRESHOLD) this.canvas.setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((each) => each.pointerId !== event.pointerId);
    if (!other) return this.pan(right, down);
    const reach = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
    this.#zoom(reach(event) / reach(before), other.clientX, other.clientY);
  }

  #steer({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.minimap.getScreenCTM().inverse());
    this.#centre({ x, y, width: 0, height: 0 });
  }

  #apply() {
    const { x, y, scale, size, frame } = this;
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.canvas.classList.toggle("far", scale < 0.3);
    // Lines thicken in steps as the view recedes, as restyling them all on each frame is slow.
    this.canvas.style.setProperty("--line", 2 ** Math.max(0, Math.round(Math.log2(0.5 / scale))));
    const seen = { x: -x / scale, y: -y / scale, width: frame.width / scale, height: frame.height / scale };
    for (const [name, value] of Object.entries(seen)) this.#window.setAttribute(name, value);
    this.minimap.classList.toggle("needed", size.width > seen.width * 1.2 || size.height > seen.height * 1.2);
  }
}
