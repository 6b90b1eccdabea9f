// Lays out what is open, one group at a time. Nothing in a closed group is looked at.

import { textWidth } from "./dom.js";
import { ancestorAt, captionRecordOf, isModule, textOf } from "./model.js";
import { entryOf, newVertex, orderedRows } from "./order.js";
import { placeRows } from "./place.js";

/** @typedef {import("./model.js").Box} Box */
/** @typedef {import("./model.js").Wire} Wire */
/** @typedef {import("./order.js").Vertex} Vertex */

/**
 * All the wires of one kind between two vertices of a group.
 * @typedef {import("./order.js").Route & LinkFields} Link
 * @typedef {object} LinkFields
 * @property {Wire[]} wires
 * @property {string} kind
 * @property {boolean} isUpward it leads to an earlier child, so it is routed from its end
 * @property {boolean} comesThrough it begins inside the open group at its top
 * @property {boolean} goesThrough
 */

/**
 * Positions are from the group's top left corner.
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {{box: Box, vertex: Vertex, inside: Layout | null}[]} children
 * @property {Link[]} links
 * @property {{top: number, bottom: number}[]} bands by row
 * @property {Vertex[]} entries
 * @property {Vertex[]} exits
 */

/** @typedef {Record<"title" | "repeats" | "detail" | "remark", string>} Caption */

export const HEADING_HEIGHT = 28;
export const LINE_HEIGHT = 14;
const ROW_GAP = 32;
const PADDING = 16;
const LONGEST_CAPTION = 56;
const WEIGHT = { minor: 0.1, data: 1, main: 4 }; // how much it matters that a link is straight

/** @param {string} text */
export function shortened(text, longest = LONGEST_CAPTION) {
  return text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
}

/**
 * @param {Box} box
 * @returns {Caption}
 */
export function captionOf(box) {
  const record = captionRecordOf(box);
  const chosen = box.run && box.isOpen
    ? `, showing ${box.run.chosen + 1} of ${box.run.repeats}`
    : "";
  return {
    title: shortened(textOf("title", record)),
    repeats: box.run ? `  × ${box.run.repeats}` : "",
    detail: shortened(textOf(box.isOpen ? "detail" : "closedDetail", record)) + chosen,
    remark: textOf("remark", record),
  };
}

/** @param {Box} box */
function captionSize(box) {
  const { title, repeats, detail, remark } = captionOf(box);
  const titleWidth = textWidth(title + repeats, "600 13px");
  const detailWidth = textWidth(detail, "11px");
  if (box.isOpen) return { width: titleWidth + detailWidth + 56, height: HEADING_HEIGHT };
  const widest = Math.max(titleWidth, detailWidth, textWidth(remark, "600 11px"), 36);
  return {
    width: widest + (box.canOpen ? 38 : 24),
    height: 27 + LINE_HEIGHT * [detail, remark].filter(Boolean).length,
  };
}

/**
 * The wires that pass the border of a group at one port.
 * @typedef {Wire[]} Bundle
 */

/**
 * @param {Box} group
 * @param {Map<Box, Vertex>} vertices
 * @param {{entering: Bundle[], leaving: Bundle[]}} bundles
 */
function linksIn(group, vertices, { entering, leaving }) {
  const order = new Map([...vertices.values()].map((vertex, place) => [vertex, place]));
  /** @type {Map<Vertex, Map<Vertex, Link>>} */
  const known = new Map();
  /** @type {Link[]} */
  const links = [];
  /** @param {Box} box */
  const vertexFor = (box) => vertices.get(ancestorAt(box, group.depth + 1));
  /** @type {(from: Vertex | undefined, to: Vertex | undefined, wire: Wire) => void} */
  const add = (from, to, wire) => {
    if (!from || !to || from === to) return;
    const link = entryOf(entryOf(known, from, () => new Map()), to, () => {
      const isUpward = (order.get(from) ?? -1) > (order.get(to) ?? Infinity);
      const [top, bottom] = isUpward ? [to, from] : [from, to];
      const ends = { top, bottom, isUpward, comesThrough: false, goesThrough: false };
      const made = { ...ends, wires: [], kind: wire.kind, weight: 1, trunk: top, segments: [] };
      links.push(made);
      return made;
    });
    link.wires.push(wire);
    if (wire.kind === "data") link.kind = "data";
  };
  /** @param {Bundle[]} some */
  const portsFor = (some) => some.map(() => newVertex("port"));
  const [entries, exits] = [portsFor(entering), portsFor(leaving)];
  entering.forEach((wires, at) =>
    wires.forEach((wire) => add(entries[at], vertexFor(wire.to), wire))
  );
  for (const wire of group.wires) add(vertexFor(wire.from), vertexFor(wire.to), wire);
  leaving.forEach((wires, at) =>
    wires.forEach((wire) => add(vertexFor(wire.from), exits[at], wire))
  );
  return { links, entries, exits };
}

/**
 * Links from one box share a trunk. So do the many that only meet in the backward pass, in a group
 * of outputs or at an exit; those weigh little.
 * @param {Link[]} links
 * @param {Map<Box, Vertex>} vertices
 */
function assignTrunks(links, vertices) {
  const outputGroups = new Set(
    [...vertices].filter(([box]) =>
      box.children.length > 0 && textOf("look", box.record) === "output"
    ).map(([, vertex]) => vertex),
  );
  /** @type {Map<Vertex, object>} */
  const arrivals = new Map();
  /** @type {Map<Vertex, Map<string, object>>} */
  const departures = new Map();
  for (const link of links) {
    const sharesExit = link.bottom.kind === "port" &&
      links.some((other) => other !== link && other.bottom === link.bottom);
    const isGathered = link.kind === "saved" || outputGroups.has(link.bottom) || sharesExit;
    const sources = new Set(link.wires.map((wire) => wire.from.record));
    const carried = link.top.kind === "port" ? "" : `${link.kind} ${[...sources].sort()}`;
    link.trunk = isGathered
      ? entryOf(arrivals, link.bottom, () => ({}))
      : entryOf(entryOf(departures, link.top, () => new Map()), carried, () => ({}));
    link.weight = link.kind === "data" && !isGathered ? WEIGHT.data : WEIGHT.minor;
  }
}

/**
 * Gives most weight to the links on the path with the most modules, so that it is straight.
 * @param {Link[]} links
 * @param {Map<Box, Vertex>} vertices
 */
function weighMainPath(links, vertices) {
  /** @type {Map<Vertex, {length: number, last: Link | null}>} */
  const paths = new Map();
  /** @param {Vertex} vertex */
  const pathTo = (vertex) => paths.get(vertex) ?? { length: 0, last: null };
  let longest = { length: 0, last: /** @type {Link | null} */ (null) };
  const exits = links.map(({ bottom }) => bottom).filter(({ kind }) => kind === "port");
  const sizes = new Map(
    [...vertices].map(([box, vertex]) => [vertex, isModule(box.record) ? 3 : 1]),
  );
  for (const vertex of new Set([...vertices.values(), ...exits])) {
    for (
      const link of links.filter(({ bottom, weight }) =>
        bottom === vertex && weight === WEIGHT.data
      )
    ) {
      const path = { length: pathTo(link.top).length + (sizes.get(link.top) ?? 1), last: link };
      if (path.length > pathTo(vertex).length) paths.set(vertex, path);
      if (path.length > longest.length) longest = path;
    }
  }
  for (let link = longest.last; link; link = pathTo(link.top).last) link.weight = WEIGHT.main;
}

/**
 * Lays out an open child, with a port for each trunk that brings data to it or takes data from it.
 * @param {Box} box
 * @param {Vertex} vertex
 * @param {Link[]} links of its parent, with their rows in order
 */
function layOutChild(box, vertex, links) {
  const through = links.filter((link) => link.kind === "data" && !link.isUpward);
  const arriving = through.filter((link) => link.bottom === vertex)
    .sort((a, b) =>
      (a.segments.at(-1)?.top.position ?? 0) - (b.segments.at(-1)?.top.position ?? 0)
    );
  const departing = through.filter((link) => link.top === vertex)
    .sort((a, b) => a.segments[0].bottom.position - b.segments[0].bottom.position);
  const trunks = [...new Set(departing.map((link) => link.trunk))];
  /** @param {Link} link */
  const dataOf = (link) => link.wires.filter((wire) => wire.kind === "data");
  const inside = layOutGroup(box, {
    entering: arriving.map(dataOf),
    leaving: trunks.map((trunk) =>
      departing.filter((link) => link.trunk === trunk).flatMap(dataOf)
    ),
  });
  arriving.forEach((link, at) => {
    link.goesThrough = true;
    link.segments[link.segments.length - 1].bottomOffset = inside.entries[at].x - inside.width / 2;
  });
  for (const link of departing) {
    link.comesThrough = true;
    link.segments[0].topOffset = inside.exits[trunks.indexOf(link.trunk)].x - inside.width / 2;
  }
  return inside;
}

/**
 * @param {Vertex[][]} rows
 * @param {number} headingHeight
 */
function stackRows(rows, headingHeight) {
  let y = 0;
  return rows.map((row, number) => {
    const isBorder = number === 0 || number === rows.length - 1;
    const height = number === 0
      ? headingHeight
      : row.reduce((most, one) => Math.max(most, one.height), 0);
    for (const vertex of row) vertex.y = isBorder ? y : y + (vertex.kind === "box" ? 0 : height);
    const band = { top: y, bottom: y + height };
    const slant = row.flatMap((vertex) => vertex.below).reduce(
      (most, one) =>
        Math.max(most, Math.abs(one.top.x + one.topOffset - one.bottom.x - one.bottomOffset)),
      0,
    );
    const isOutermost = number === 0 ||
      (number === rows.length - 2 && rows[number + 1].length === 0);
    y = band.bottom + (isOutermost ? PADDING * 0.75 : ROW_GAP) + Math.min(slant / 10, 36);
    return band;
  });
}

/**
 * @param {Box} group
 * @param {{entering: Bundle[], leaving: Bundle[]}} bundles each from left to right
 * @returns {Layout}
 */
export function layOutGroup(group, bundles = { entering: [], leaving: [] }) {
  const vertices = new Map(group.children.map((box) => [box, newVertex("box")]));
  const { links, entries, exits } = linksIn(group, vertices, bundles);
  assignTrunks(links, vertices);
  weighMainPath(links, vertices);
  const rows = orderedRows(entries, [...vertices.values()], exits, links);
  const children = [...vertices].map(([box, vertex]) => {
    const inside = box.isOpen ? layOutChild(box, vertex, links) : null;
    const { width, height } = inside ?? captionSize(box);
    Object.assign(vertex, { width, height });
    return { box, vertex, inside };
  });

  const contentWidth = placeRows(rows);
  const heading = group.parent ? captionSize(group) : { width: 0, height: 0 };
  const width = Math.max(contentWidth + 2 * PADDING, heading.width);
  for (const vertex of rows.flat()) vertex.x += (width - contentWidth) / 2;
  const bands = stackRows(rows, heading.height);
  return { width, height: bands[bands.length - 1].bottom, children, links, bands, entries, exits };
}
