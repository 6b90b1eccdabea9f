// Panning and zooming.

import { part } from "./dom.js";

/** @typedef {import("./scene.js").Area} Area */
/** @typedef {import("./scene.js").Point} Point */

const ZOOM = { least: 0.02, legible: 0.72, natural: 1.15, most: 3 };
const MARGIN = 16;
const DRAG_THRESHOLD = 4; // pixels

export class Viewport {
  #canvas = part("canvas", SVGElement);
  #world = part("world", SVGElement);
  #x = 0;
  #y = 0;
  #scale = 1;
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  #travel = 0;

  constructor() {
    this.#canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    this.#canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
      this.#travel = 0;
    });
    addEventListener("pointermove", (event) => this.#onMove(event));
    addEventListener("pointerup", (event) => this.#pointers.delete(event.pointerId));
    addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId));
  }

  /** Whether the last press moved the view, and so was no click. */
  get hasDragged() {
    return this.#travel > DRAG_THRESHOLD;
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    // In a notebook the wheel scrolls the notebook, until the page has been clicked.
    if (self !== top && !document.hasFocus() && !event.ctrlKey) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 24;
    const step = Math.max(-30, Math.min(30, event.deltaY * unit));
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(-step / 120), { x: event.clientX, y: event.clientY });
    } else this.pan(-event.deltaX * unit, -event.deltaY * unit);
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    const now = { x: event.clientX, y: event.clientY };
    const other = [...this.#pointers.values()].find((point) => point !== last);
    this.#pointers.set(event.pointerId, now);
    this.#travel += Math.hypot(now.x - last.x, now.y - last.y);
    if (!this.hasDragged) return;
    this.#canvas.setPointerCapture(event.pointerId);
    if (other) {
      const [before, after] = [last, now].map(({ x, y }) =>
        Math.hypot(x - other.x, y - other.y) || 1
      );
      this.zoom(after / before, other);
    } else {
      this.pan(now.x - last.x, now.y - last.y);
    }
  }

  /**
   * In the screen's pixels.
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.#x += right;
    this.#y += down;
    this.#world.setAttribute("transform", `translate(${this.#x} ${this.#y}) scale(${this.#scale})`);
  }

  /**
   * Keeps the screen still while the scene moves by this much under it.
   * @param {Point} shift
   */
  follow(shift) {
    this.pan(shift.x * this.#scale, shift.y * this.#scale);
  }

  /**
   * @param {number} factor
   * @param {Point} [around] a point of the window; by default the middle of the view
   */
  zoom(factor, around) {
    const frame = this.#canvas.getBoundingClientRect();
    const x = around ? around.x - frame.x : frame.width / 2;
    const y = around ? around.y - frame.y : frame.height / 2;
    const scale = Math.max(ZOOM.least, Math.min(ZOOM.most, this.#scale * factor));
    const growth = scale / this.#scale - 1;
    this.#scale = scale;
    this.pan((this.#x - x) * growth, (this.#y - y) * growth);
  }

  /**
   * Shows all of an area; or its top, where all of it would be smaller than `least`.
   * @param {Area} area
   */
  fit(area, least = ZOOM.least) {
    const { width, height } = this.#canvas.getBoundingClientRect();
    const fitting = Math.min(
      (width - 2 * MARGIN) / area.width,
      (height - 2 * MARGIN) / area.height,
    );
    this.#scale = Math.max(least, Math.min(ZOOM.natural, fitting));
    this.#x = width / 2 - (area.x + area.width / 2) * this.#scale;
    this.#y = Math.max(0, (height - area.height * this.#scale) / 2) - area.y * this.#scale;
    this.pan(0, 0);
  }

  /** @param {Area} area */
  fitLegibly(area) {
    this.fit(area, ZOOM.legible);
  }

  /**
   * Centres the scene along an axis on which it fits, and leaves no empty space along another.
   * @param {Area} bounds
   */
  keepWithin(bounds) {
    const frame = this.#canvas.getBoundingClientRect();
    /** @type {(start: number, spare: number) => number} */
    const startFor = (start, spare) => spare > 0 ? spare / 2 : Math.max(spare, Math.min(0, start));
    this.#x = startFor(this.#x, frame.width - bounds.width * this.#scale);
    this.#y = startFor(this.#y, frame.height - bounds.height * this.#scale);
    this.pan(0, 0);
  }

  /**
   * Moves no further than needed to have an area in view, or as much of it as fits.
   * @param {Area} area
   * @param {number} margin the share of the view to keep clear around it, if there is room
   */
  bringIntoView(area, margin) {
    const frame = this.#canvas.getBoundingClientRect();
    /** @type {(start: number, length: number, room: number) => number} */
    const moveFor = (start, length, room) => {
      const clear = Math.max(MARGIN, Math.min(margin * room, (room - length) / 2));
      return Math.max(clear - start, Math.min(0, room - clear - start - length));
    };
    this.pan(
      moveFor(this.#x + area.x * this.#scale, area.width * this.#scale, frame.width),
      moveFor(this.#y + area.y * this.#scale, area.height * this.#scale, frame.height),
    );
  }
}
