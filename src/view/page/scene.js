// Draws a layout as SVG.

import { heatMap } from "./colours.js";
import { animationTime, part, svg, textWidth } from "./dom.js";
import { captionOf, HEADING_HEIGHT, layOutGroup, LINE_HEIGHT, shortened } from "./layout.js";
import { captionRecordOf, graph, holds, isModule, recordOf, root, textOf } from "./model.js";

/** @typedef {import("./model.js").Box} Box */
/** @typedef {import("./layout.js").Layout} Layout */
/** @typedef {import("./layout.js").Link} Link */
/** @typedef {{x: number, y: number, width: number, height: number}} Area */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{row: number, left: number, right: number}} Label */

const CHANGES = ["added", "removed", "changed", "rewired", "diverges"];
const MOST_ANIMATED = 400; // boxes
const LONGEST_SHAPE = 40; // characters
const SHAPE_GAP = 7;

/**
 * The class that says what is remarkable about a box.
 * @param {Box} box
 */
function conditionOf(box) {
  const record = captionRecordOf(box);
  const remark = textOf("remark", record);
  const finding = graph.findings[graph.boxes.finding[record]];
  if (CHANGES.includes(remark)) return remark;
  if (remark === "dead-code") return "dead faded";
  if (finding) return finding.severity === "alarm" ? "alarm" : box.canOpen ? "warned" : "flawed";
  if (remark) return "spread";
  return graph.changes.length > 0 ? "faded" : "";
}

/**
 * @param {Box} box
 * @param {Area} area
 * @param {string} amount in place of the detail
 */
function captionLines(box, { width }, amount) {
  const { title, repeats, detail, remark } = captionOf(box);
  const name = [
    svg("tspan", { class: "title" }, title),
    svg("tspan", { class: "repeats" }, repeats),
  ];
  if (box.isOpen) {
    const rest = svg("tspan", { class: "detail", dx: 8 }, detail);
    return [svg("text", { class: "heading", x: 12, y: HEADING_HEIGHT - 9 }, ...name, rest)];
  }
  const centred = { x: width / 2, "text-anchor": "middle" };
  const lines = [["detail", detail && (amount || detail)], ["remark", remark]].filter(([, text]) =>
    text
  );
  return [
    svg("text", { ...centred, y: 18 }, ...name),
    ...lines.map(([kind, text], at) =>
      svg("text", { ...centred, class: kind, y: 18 + LINE_HEIGHT * (at + 1) }, text)
    ),
  ];
}

/**
 * The button that opens or closes a box.
 * @param {Box} box
 * @param {Area} area
 */
function toggleFor(box, { x, y, width, height }) {
  const at = box.isOpen ? [x + width - 15, y + 14] : [x + width, y + height / 2];
  const sign = svg("path", { d: box.isOpen ? "M-4 0H4" : "M-4 0H4M0 -4V4" });
  return svg(
    "g",
    { class: "toggle", transform: `translate(${at})` },
    svg("circle", { r: 8 }),
    sign,
  );
}

/**
 * Straight through each row, and curved between rows.
 * @param {Link} link
 * @param {Layout} layout
 * @param {Point} origin
 */
function pathOf(link, layout, origin) {
  const first = link.segments[0];
  const steps = [
    `M${origin.x + first.top.x + first.topOffset} ${origin.y + link.top.y + link.top.height}`,
  ];
  for (const { top, bottom, topOffset, bottomOffset } of link.segments) {
    const [fromX, toX] = [origin.x + top.x + topOffset, origin.x + bottom.x + bottomOffset];
    const fromY = origin.y + layout.bands[top.row].bottom;
    const toY = origin.y + layout.bands[bottom.row].top;
    const stem = bottom.kind === "box" ? 6 : 0; // keeps the arrowhead upright
    const middle = (fromY + toY - stem) / 2;
    steps.push(`V${fromY}C${fromX} ${middle} ${toX} ${middle} ${toX} ${toY - stem}V${toY}`);
  }
  return steps.join("");
}

/** What is drawn now. */
export class Scene {
  /** @type {Map<Box, {area: Area, element: SVGElement}>} */
  boxes = new Map();
  /** @type {Area} */
  bounds;
  /** @type {Map<Element, Box>} */
  #targets = new Map();
  /** @type {{link: Link, element: SVGElement}[]} */
  #links = [];
  #layers = { groups: svg("g"), wires: svg("g"), labels: svg("g"), boxes: svg("g") };

  /** @param {import("./colours.js").Colouring | undefined} colouring */
  constructor(colouring) {
    const layout = layOutGroup(root);
    this.bounds = { x: 0, y: 0, width: layout.width, height: layout.height };
    /** @type {Map<Box, Area>} */
    const areas = new Map();
    this.#addContents(layout, this.bounds, areas);
    const map = colouring && heatMap(colouring, [...areas.keys()].filter((box) => !box.isOpen));
    for (const [box, area] of areas) this.#addBox(box, area, map?.heats);
    const legend = part("legend", HTMLElement);
    legend.hidden = !map;
    legend.replaceChildren(...map?.legend ?? []);
    part("world", SVGElement).replaceChildren(...Object.values(this.#layers));
  }

  /**
   * @param {Layout} layout
   * @param {Point} origin
   * @param {Map<Box, Area>} areas
   */
  #addContents(layout, origin, areas) {
    for (const link of layout.links) this.#addLink(link, layout, origin);
    /** @type {Label[]} */
    const labels = [];
    for (const { box, vertex, inside } of layout.children) {
      const { width, height } = vertex;
      const area = { x: origin.x + vertex.x - width / 2, y: origin.y + vertex.y, width, height };
      areas.set(box, area);
      if (inside) this.#addContents(inside, area, areas);
      else this.#addShape({ box, vertex, inside }, layout, origin, labels);
    }
  }

  /**
   * @param {Link} link
   * @param {Layout} layout
   * @param {Point} origin
   */
  #addLink(link, layout, origin) {
    const arrives = link.bottom.kind === "box" && !link.goesThrough && !link.isUpward;
    const classes = `wire ${link.kind}${arrives ? " arrives" : ""}`;
    const element = svg("path", { class: classes, d: pathOf(link, layout, origin) });
    if (link.isUpward) element.setAttribute("marker-start", "url(#arrow)");
    this.#layers.wires.append(element);
    this.#links.push({ link, element });
  }

  /**
   * Says under a closed box what leaves it, on the side that no link bends to. An input has that in
   * its caption, and an operator that keeps its operand's shape goes without.
   * @param {Layout["children"][number]} child
   * @param {Layout} layout
   * @param {Point} origin
   * @param {Label[]} labels so far; one that would cover another changes sides, or is left out
   */
  #addShape({ box, vertex }, layout, origin, labels) {
    const links = layout.links.filter(({ kind, isUpward }) => kind === "data" && !isUpward)
      .sort((a, b) => b.weight - a.weight);
    const leaving = links.filter(({ top }) => top === vertex);
    const carried = leaving[0]?.wires.filter(({ kind }) => kind === "data") ?? [];
    const shapes = [...new Set(carried.map((wire) => wire.shape))];
    const shape = shapes.length > 2 ? `${shapes.length} shapes` : shapes.join(", ");
    const look = textOf("look", box.record);
    const isKept = links.find(({ bottom }) => bottom === vertex)?.wires[0].shape === shape;
    if (!shape || look === "input" || (isKept && !isModule(box.record))) return;
    const own = leaving.map(({ segments }) => segments[0]);
    const farEnds = own.flatMap(({ bottom, bottomOffset }) => [
      bottom.x + bottomOffset,
      ...bottom.above.map(({ top }) => top.x),
    ]);
    const lean = farEnds.reduce((sum, x) => sum + x - vertex.x, 0);
    const text = shortened(shape, LONGEST_SHAPE);
    const width = textWidth(text, "11px");
    const sides = [vertex.x + SHAPE_GAP, vertex.x - SHAPE_GAP - width];
    const label = (lean > 1 ? sides.reverse() : sides)
      .map((left) => ({ row: vertex.row, left, right: left + width }))
      .find(({ row, left, right }) =>
        labels.every((other) => other.row !== row || other.right < left || right < other.left)
      );
    if (!label) return;
    labels.push(label);
    const place = { x: origin.x + label.left, y: origin.y + layout.bands[vertex.row].bottom + 16 };
    this.#layers.labels.append(svg("text", { class: "shape", ...place }, text));
  }

  /**
   * @param {Box} box
   * @param {Area} area
   * @param {Map<Box, {heat: number, label: string}> | undefined} heats
   */
  #addBox(box, area, heats) {
    const { width, height } = area;
    const heated = heats?.get(box);
    const condition = conditionOf(box) || (heats ? "faded" : "");
    const classes = [
      "box",
      textOf("look", captionRecordOf(box)),
      condition,
      box.isOpen ? "open" : "",
      heated ? "heated" : "",
    ];
    const place = { transform: `translate(${area.x} ${area.y})` };
    const shape = { width, height, rx: box.isOpen ? 10 : 7 };
    const element = svg("g", {
      ...place,
      id: `box-${box.record}`,
      class: classes.filter(Boolean).join(" "),
      role: "treeitem",
      "aria-level": box.depth,
      "aria-label": captionOf(box).title,
      "data-path": textOf("path", recordOf(box)),
    });
    if (box.canOpen) element.setAttribute("aria-expanded", String(box.isOpen));
    if (heated) element.style.setProperty("--heat", `${100 * heated.heat}%`);
    for (const shift of box.run ? [6, 3] : []) {
      element.append(svg("rect", { ...shape, x: shift, y: -shift }));
    }
    element.append(svg("rect", { ...shape, class: "face" }));
    const lines = captionLines(box, area, heated?.label ?? "");
    if (box.isOpen) this.#layers.labels.append(svg("g", place, ...lines));
    else element.append(...lines);
    (box.isOpen ? this.#layers.groups : this.#layers.boxes).append(element);
    if (box.canOpen) element.append(toggleFor(box, { ...area, x: 0, y: 0 }));
    this.boxes.set(box, { area, element });
    this.#targets.set(element, box);
  }

  /**
   * The box that an event happened in.
   * @param {Event} event
   */
  boxAt({ target }) {
    const element = target instanceof Element ? target.closest(".box") : null;
    return element ? this.#targets.get(element) : undefined;
  }

  /**
   * Marks a box, and lights the wires that enter or leave it.
   * @param {Box | null} selected
   */
  select(selected) {
    for (const [box, { element }] of this.boxes) {
      element.classList.toggle("selected", box === selected);
    }
    for (const { link, element } of this.#links) {
      const isLit = !!selected && !selected.isOpen &&
        link.wires.some(({ from, to }) => holds(selected, from) !== holds(selected, to));
      element.classList.toggle("lit", isLit);
    }
    part("canvas", SVGElement).setAttribute(
      "aria-activedescendant",
      selected ? `box-${selected.record}` : "",
    );
  }

  /**
   * Slides each box from where it was in an earlier scene.
   * @param {Scene} earlier
   * @param {Point} shift of the view since then
   */
  animateFrom(earlier, shift) {
    const timing = { duration: animationTime(220), easing: "ease-out" };
    if (timing.duration === 0 || this.boxes.size > MOST_ANIMATED) return;
    const fade = { opacity: [0, 0, 1] };
    for (const [box, { area, element }] of this.boxes) {
      const was = earlier.boxes.get(box)?.area;
      const stops = was?.height === area.height
        ? [{ x: was.x + shift.x, y: was.y + shift.y }, area]
        : null;
      element.animate(
        stops
          ? { transform: stops.map(({ x, y }) => `translate(${x}px, ${y}px)`) }
          : { opacity: [0.2, 1] },
        timing,
      );
    }
    this.#layers.wires.animate(fade, timing);
    this.#layers.labels.animate(fade, timing);
  }
}
