// The first half of a layered layout: puts a group's children in rows, and orders each row.

/**
 * A child, a port on the group's border, or a point at which links pass a row.
 * @typedef {object} Vertex
 * @property {"box" | "port" | "bend"} kind
 * @property {number} row
 * @property {number} position in its row
 * @property {Segment[]} above
 * @property {Segment[]} below
 * @property {number} width
 * @property {number} height
 * @property {number} x of its middle
 * @property {number} y of its top
 */

/**
 * Joins vertices of neighbouring rows.
 * @typedef {object} Segment
 * @property {Vertex} top
 * @property {Vertex} bottom
 * @property {number} weight how much it matters that this one is straight
 * @property {number} topOffset from the middle of the vertex
 * @property {number} bottomOffset
 */

/**
 * @typedef {object} Route
 * @property {Vertex} top
 * @property {Vertex} bottom
 * @property {number} weight
 * @property {object} trunk routes with the same one share their bends
 * @property {Segment[]} segments
 */

const ORDER_SWEEPS = 6;

/**
 * @param {Vertex["kind"]} kind
 * @returns {Vertex}
 */
export function newVertex(kind, row = 0) {
  return { kind, row, position: 0, above: [], below: [], width: 0, height: 0, x: 0, y: 0 };
}

/**
 * @template Key, Item
 * @param {Map<Key, Item>} map
 * @param {Key} key
 * @param {() => Item} make
 */
export function entryOf(map, key, make) {
  const item = map.get(key) ?? make();
  map.set(key, item);
  return item;
}

/**
 * Each box goes below what it reads, and a side branch then sinks to just above its reader.
 * @param {Vertex[]} boxes in program order
 * @param {Route[]} routes
 * @returns {number} the last row of boxes; the first is 1
 */
function assignRows(boxes, routes) {
  /** @type {Map<Vertex, {sources: Vertex[], readers: Vertex[]}>} */
  const adjacency = new Map();
  /** @param {Vertex} vertex */
  const adjacentTo = (vertex) => entryOf(adjacency, vertex, () => ({ sources: [], readers: [] }));
  for (const { top, bottom } of routes) {
    if (top.kind === "port" || bottom.kind === "port") continue;
    adjacentTo(top).readers.push(bottom);
    adjacentTo(bottom).sources.push(top);
  }
  for (const box of boxes) {
    box.row = 1 + adjacentTo(box).sources.reduce((row, source) => Math.max(row, source.row), 0);
  }
  for (const box of [...boxes].reverse()) {
    const { sources, readers } = adjacentTo(box);
    if (readers.length === 0 || sources.length > readers.length) continue;
    box.row = readers.reduce((row, reader) => Math.min(row, reader.row), Infinity) - 1;
  }
  return boxes.reduce((row, box) => Math.max(row, box.row), 1);
}

/**
 * @param {Route[]} routes
 * @param {Vertex[][]} rows
 */
function addSegments(routes, rows) {
  /** @type {Map<object, Map<number, Vertex>>} */
  const bends = new Map();
  /** @param {number} row */
  const newBend = (row) => {
    const bend = newVertex("bend", row);
    rows[row].push(bend);
    return bend;
  };
  for (const route of routes) {
    const trunk = entryOf(bends, route.trunk, () => new Map());
    let top = route.top;
    for (let row = top.row + 1; row <= route.bottom.row; row++) {
      const bottom = row < route.bottom.row
        ? entryOf(trunk, row, () => newBend(row))
        : route.bottom;
      const isShared = top.kind === "bend" && bottom.kind === "bend";
      let segment = isShared ? top.below.find((one) => one.bottom === bottom) : undefined;
      if (!segment) {
        segment = { top, bottom, weight: route.weight, topOffset: 0, bottomOffset: 0 };
        top.below.push(segment);
        bottom.above.push(segment);
      }
      route.segments.push(segment);
      top = bottom;
    }
  }
}

/**
 * Orders a row by the mean position of each vertex's neighbours. One that has none keeps its place.
 * @param {Vertex[]} row
 * @param {(vertex: Vertex) => Vertex[]} neighboursOf
 */
function sortRow(row, neighboursOf) {
  const keyed = row.map((vertex) => {
    const positions = neighboursOf(vertex).map((neighbour) => neighbour.position);
    return { vertex, key: positions.reduce((a, b) => a + b, 0) / positions.length };
  });
  const movable = keyed.filter(({ key }) => !Number.isNaN(key)).sort((a, b) =>
    b.key - a.key || b.vertex.position - a.vertex.position
  );
  keyed.forEach(({ vertex, key }, position) => {
    row[position] = Number.isNaN(key) ? vertex : movable.pop()?.vertex ?? vertex;
  });
  row.forEach((vertex, position) => vertex.position = position);
}

/** @param {Vertex[]} row */
function crossingsBelow(row) {
  /** @type {number[]} */
  const ends = [];
  let count = 0;
  for (const vertex of row) {
    const own = vertex.below.map((segment) => segment.bottom.position);
    for (const end of own) count += ends.filter((earlier) => earlier > end).length;
    ends.push(...own);
  }
  return count;
}

/**
 * The rows, of which the first and last are the ports in the order given.
 * @param {Vertex[]} entries
 * @param {Vertex[]} boxes
 * @param {Vertex[]} exits
 * @param {Route[]} routes these get their segments
 */
export function orderedRows(entries, boxes, exits, routes) {
  const lastRow = assignRows(boxes, routes);
  for (const exit of exits) exit.row = lastRow + 1;
  /** @type {Vertex[][]} */
  const rows = [entries, ...Array.from({ length: lastRow }, () => []), exits];
  for (const box of boxes) rows[box.row].push(box);
  addSegments(routes, rows);

  /** @param {Vertex[][]} some */
  const number = (some) => some.forEach((row) => row.forEach((one, at) => one.position = at));
  number(rows);
  const inner = rows.slice(1, -1);
  let best = { rows, crossings: Infinity };
  for (let sweep = 0; sweep < ORDER_SWEEPS && best.crossings > 0; sweep++) {
    if (sweep % 2 === 0) {
      for (const row of inner) sortRow(row, (vertex) => vertex.above.map(({ top }) => top));
    } else {
      for (const row of [...inner].reverse()) {
        sortRow(row, (vertex) => vertex.below.map(({ bottom }) => bottom));
      }
    }
    const crossings = rows.reduce((sum, row) => sum + crossingsBelow(row), 0);
    if (crossings < best.crossings) best = { rows: rows.map((row) => [...row]), crossings };
  }
  number(best.rows);
  return best.rows;
}
