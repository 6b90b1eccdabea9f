// The second half of a layered layout: gives ordered vertices their x.
//
// Vertices are joined into rigid columns, so that the links that matter most are straight. The
// columns then move towards their neighbours as far as the others let them.

import { entryOf } from "./order.js";

/** @typedef {import("./order.js").Vertex} Vertex */
/** @typedef {import("./order.js").Segment} Segment */

/**
 * @typedef {object} Column
 * @property {number} x
 * @property {{other: Column, distance: number}[]} left the least distance to each column beside it
 * @property {{other: Column, distance: number}[]} right
 * @property {{other: Column, distance: number, weight: number}[]} pulls where each link wants it
 */

/**
 * A vertex's column, and how far its middle is from the column's x.
 * @typedef {{column: Column, offset: number}} Placement
 */

const BOX_GAP = 22;
const LINK_GAP = 14;
const PLACE_SWEEPS = 24;

/**
 * The segments above a row that will be straight. None of them cross or share a vertex.
 * @param {Vertex[]} row
 */
function straightSegments(row) {
  /** @param {Segment} segment */
  const priority = ({ top, bottom, weight }) => {
    const ends = [top, bottom].filter((vertex) => vertex.kind !== "bend").length;
    return weight * (ends === 0 ? 3 : ends);
  };
  /** How far a segment is from the middle of those that fan out or in beside it. */
  const imbalanceOf = (/** @type {Segment} */ { top, bottom }) =>
    Math.abs(
      top.below.reduce((sum, one) => sum + Math.sign(one.bottom.position - bottom.position), 0),
    ) +
    Math.abs(
      bottom.above.reduce((sum, one) => sum + Math.sign(one.top.position - top.position), 0),
    );
  const candidates = row.flatMap((vertex) => vertex.above)
    .map((segment) => ({ segment, priority: priority(segment), imbalance: imbalanceOf(segment) }))
    .sort((a, b) => b.priority - a.priority || a.imbalance - b.imbalance);
  /** @type {Segment[]} */
  const chosen = [];
  for (const { segment } of candidates) {
    const isApart = chosen.every(({ top, bottom }) =>
      (top.position - segment.top.position) * (bottom.position - segment.bottom.position) > 0
    );
    if (isApart) chosen.push(segment);
  }
  return chosen;
}

/** @returns {Column} */
function newColumn() {
  return { x: 0, left: [], right: [], pulls: [] };
}

/**
 * @param {Vertex[][]} rows
 * @returns {(vertex: Vertex) => Placement}
 */
function formColumns(rows) {
  /** @type {Map<Vertex, Placement>} */
  const placements = new Map();
  /** @param {Vertex} vertex */
  const placementOf = (vertex) =>
    entryOf(placements, vertex, () => ({ column: newColumn(), offset: 0 }));
  for (const { top, bottom, topOffset, bottomOffset } of rows.flatMap(straightSegments)) {
    const { column, offset } = placementOf(top);
    placements.set(bottom, { column, offset: offset + topOffset - bottomOffset });
  }
  return placementOf;
}

/**
 * @param {Vertex[]} row
 * @param {(vertex: Vertex) => Placement} placementOf
 */
function addConstraints(row, placementOf) {
  row.forEach((vertex, position) => {
    const placement = placementOf(vertex);
    for (const { top, topOffset, bottomOffset, weight } of vertex.above) {
      const upper = placementOf(top);
      if (upper.column === placement.column) continue;
      const distance = upper.offset + topOffset - placement.offset - bottomOffset;
      placement.column.pulls.push({ other: upper.column, distance, weight });
      upper.column.pulls.push({ other: placement.column, distance: -distance, weight });
    }
    if (position === 0) return;
    const before = row[position - 1];
    const beside = placementOf(before);
    const gap = before.kind === "box" || vertex.kind === "box" ? BOX_GAP : LINK_GAP;
    const distance = (before.width + vertex.width) / 2 + gap + beside.offset - placement.offset;
    placement.column.left.push({ other: beside.column, distance });
    beside.column.right.push({ other: placement.column, distance });
  });
}

/**
 * Each column after all those on its left.
 * @param {Column[]} all
 */
function fromLeftToRight(all) {
  const waiting = new Map(all.map((column) => [column, column.left.length]));
  const sorted = all.filter((column) => column.left.length === 0);
  for (const column of sorted) {
    for (const { other } of column.right) {
      waiting.set(other, (waiting.get(other) ?? 0) - 1);
      if (waiting.get(other) === 0) sorted.push(other);
    }
  }
  return sorted;
}

/** @param {Column} column */
function leftmostFor(column) {
  return column.left.reduce((x, { other, distance }) => Math.max(x, other.x + distance), -Infinity);
}

/** @param {Column} column */
function relax(column) {
  const weight = column.pulls.reduce((sum, pull) => sum + pull.weight, 0);
  const pulled = column.pulls.reduce(
    (sum, pull) => sum + pull.weight * (pull.other.x + pull.distance),
    0,
  );
  const rightmost = column.right.reduce(
    (x, { other, distance }) => Math.min(x, other.x - distance),
    Infinity,
  );
  const wanted = weight > 0 ? pulled / weight : column.x;
  column.x = Math.max(leftmostFor(column), Math.min(rightmost, wanted));
}

/**
 * Sets each vertex's x so that the leftmost begins at 0, and returns the width.
 * @param {Vertex[][]} rows
 */
export function placeRows(rows) {
  const placementOf = formColumns(rows);
  for (const row of rows) addConstraints(row, placementOf);
  const vertices = rows.flat();
  const sorted = fromLeftToRight([
    ...new Set(vertices.map((vertex) => placementOf(vertex).column)),
  ]);
  for (const column of sorted) column.x = Math.max(0, leftmostFor(column));
  for (let sweep = 0; sweep < PLACE_SWEEPS; sweep++) sorted.reverse().forEach(relax);

  for (const vertex of vertices) {
    vertex.x = placementOf(vertex).column.x + placementOf(vertex).offset;
  }
  const left = vertices.reduce((x, vertex) => Math.min(x, vertex.x - vertex.width / 2), Infinity);
  for (const vertex of vertices) vertex.x -= left;
  return vertices.reduce((x, vertex) => Math.max(x, vertex.x + vertex.width / 2), 0);
}
