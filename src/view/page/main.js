// Ties the parts together, and answers the pointer and the keys.

import { colourings } from "./colours.js";
import { html, part } from "./dom.js";
import { graph, locate, neighboursOf, reveal, root, standInFor, trailTo } from "./model.js";
import { showPanel } from "./panel.js";
import { Scene } from "./scene.js";
import { startSearch } from "./search.js";
import { Viewport } from "./viewport.js";

/** @typedef {import("./model.js").Box} Box */

const ZOOM_STEP = 1.25;
const CLEARANCE = { near: 0.08, central: 0.4 }; // shares of the view, around a box that is shown

const canvas = part("canvas", SVGElement);
const colouringMenu = part("colouring", HTMLSelectElement);
const viewport = new Viewport();
const actions = { select, goTo, choose };
let scene = new Scene(undefined);
/** @type {Box | null} */
let selected = null;

/** @param {Box | null} box */
function areaOf(box) {
  return box ? scene.boxes.get(box)?.area : undefined;
}

/** @param {Box | null} box */
function mark(box) {
  selected = box;
  scene.select(box);
  showPanel(box, actions);
}

/** @param {Box | null} box */
function select(box, clearance = CLEARANCE.near) {
  mark(box);
  const area = areaOf(box);
  if (area) viewport.bringIntoView(area, clearance);
  canvas.focus({ preventScroll: true });
}

/** @param {Box | null} anchor stays where it is on the screen */
function redraw(anchor) {
  const [earlier, was] = [scene, areaOf(anchor)];
  scene = new Scene(colourings.find(({ name }) => name === colouringMenu.value));
  const now = areaOf(anchor);
  if (was && now) {
    const shift = { x: now.x + now.width / 2 - was.x - was.width / 2, y: now.y - was.y };
    viewport.follow({ x: -shift.x, y: -shift.y });
    scene.animateFrom(earlier, shift);
  }
  mark(selected && standInFor(selected));
}

/** @param {Box | null | undefined} box */
function toggle(box) {
  if (!box?.canOpen) return;
  box.isOpen = !box.isOpen;
  redraw(box);
  select(box, 0);
}

/** @param {number} record */
function goTo(record) {
  const box = reveal(record);
  redraw(null);
  select(box, CLEARANCE.central);
}

/**
 * @param {Box} box
 * @param {number} repeat
 */
function choose(box, repeat) {
  if (!box.run) return;
  box.run.chosen = (repeat + box.run.repeats) % box.run.repeats;
  redraw(box);
  canvas.focus({ preventScroll: true });
}

/** @param {number} step through the innermost run around the selection */
function stepRepeat(step) {
  const box = selected && trailTo(selected).filter(({ run }) => run).at(-1);
  if (box?.run) choose(box, box.run.chosen + step);
}

/** @param {"sources" | "readers"} direction */
function moveAlong(direction) {
  if (!selected) return select(root.children[0]);
  if (selected.isOpen && direction === "readers") return select(selected.children[0]);
  const here = areaOf(selected)?.y ?? 0;
  /** @param {Box} box */
  const distanceTo = (box) => Math.abs((areaOf(box)?.y ?? Infinity) - here);
  select(
    neighboursOf(selected)[direction].sort((a, b) => distanceTo(a) - distanceTo(b))[0] ?? selected,
  );
}

/** @param {number} step through the selection's siblings, in program order */
function moveBeside(step) {
  const siblings = selected?.parent?.children ?? root.children;
  select(siblings[selected ? siblings.indexOf(selected) + step : 0] ?? selected);
}

function nextColouring() {
  colouringMenu.selectedIndex = (colouringMenu.selectedIndex + 1) % colouringMenu.length;
  redraw(null);
}

function switchTheme() {
  const { style } = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark;
  style.colorScheme = isDark ? "light" : "dark";
}

/** @type {Record<string, () => void>} */
const commands = {
  "/": () => part("search", HTMLInputElement).select(),
  "+": () => viewport.zoom(ZOOM_STEP),
  "=": () => viewport.zoom(ZOOM_STEP),
  "-": () => viewport.zoom(1 / ZOOM_STEP),
  "f": () => viewport.fit(scene.bounds),
  "c": nextColouring,
  "t": switchTheme,
  "[": () => stepRepeat(-1),
  "]": () => stepRepeat(1),
  "enter": () => toggle(selected),
  "escape": () => select(selected?.parent === root ? null : selected?.parent ?? null),
  "arrowup": () => moveAlong("sources"),
  "arrowdown": () => moveAlong("readers"),
  "arrowleft": () => moveBeside(-1),
  "arrowright": () => moveBeside(1),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  const isPressing = target instanceof HTMLButtonElement && key === "Enter";
  const command = commands[key.toLowerCase()];
  if (!command || isTyping || isPressing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  command();
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (viewport.hasDragged) return;
  const box = scene.boxAt(event);
  const isOnToggle = event.target instanceof Element && event.target.closest(".toggle");
  if (event.detail === (isOnToggle ? 1 : 2)) toggle(box);
  else if (event.detail <= 1) mark(box ?? null);
}

/** Shows the top of the graph; or the place where it went wrong, or first differs. */
function showFirstView() {
  viewport.fitLegibly(scene.bounds);
  const changed = [...scene.boxes.values()].find(({ element }) =>
    element.matches(":not(.open, .faded)")
  );
  const notable = graph.changes.length > 0 ? changed?.area : areaOf(selected);
  const first = notable ?? areaOf(root.children[0]);
  if (first) viewport.bringIntoView(first, notable ? CLEARANCE.central : 0);
  viewport.keepWithin(scene.bounds);
}

document.title = part("name", HTMLElement).textContent = graph.name || "graph";
colouringMenu.append(
  ...["kind", ...colourings.map(({ name }) => name)].map((name) => html("option", {}, name)),
);
colouringMenu.addEventListener("change", () => redraw(null));
part("theme", HTMLElement).addEventListener("click", switchTheme);
part("zoom-in", HTMLElement).addEventListener("click", commands["+"]);
part("zoom-out", HTMLElement).addEventListener("click", commands["-"]);
part("fit", HTMLElement).addEventListener("click", commands["f"]);
canvas.addEventListener("click", onClick);
addEventListener("keydown", onKey);
startSearch(goTo);

const firstAlarm = graph.findings.find(({ severity, box }) => severity === "alarm" && box >= 0);
mark(firstAlarm ? standInFor(locate(firstAlarm.box)) : null);

// A notebook may give the page its size only after it has loaded.
const sizeWatcher = new ResizeObserver(([{ contentRect }]) => {
  if (contentRect.height === 0) return;
  sizeWatcher.disconnect();
  showFirstView();
});
sizeWatcher.observe(document.body);
