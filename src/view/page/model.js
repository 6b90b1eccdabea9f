// The picture that page.c wrote, as a tree of boxes.
//
// The JSON has a *record* for everything in the graph, stored by column. Of a folded run only the
// first repeat becomes boxes, which show the records of whichever repeat the reader has chosen.

import { part } from "./dom.js";

/** @typedef {"look" | "title" | "detail" | "closedDetail" | "path" | "remark" | "file"} TextColumn */
/** @typedef {"parameters" | "bytes" | "nanoseconds" | "peak" | "gradient"} Measure */
/** @typedef {"parent" | "finding" | "facts" | "line" | "opening"} PlainColumn */
/** @typedef {"original" | "hiddenBy" | "repeats" | "stride"} FoldColumn */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {"note" | "warning" | "fault" | "alarm"} severity
 * @property {string} message
 * @property {string} location
 * @property {number} box the first record that has it
 */

/**
 * A text in a column or a wire is its number in `texts`. -1 stands for no record or no measure.
 * @typedef {object} Graph
 * @property {string} name
 * @property {Record<TextColumn | Measure | PlainColumn | FoldColumn, number[]>} boxes
 * @property {number} listedCount later records are runs and parts, which no repeat has its own of
 * @property {number[]} shown the records that become boxes, parents first
 * @property {[from: number, to: number, kind: number, shape: number][]} wires
 * @property {Finding[]} findings
 * @property {number[]} changes records
 * @property {[file: number, line: number, text: string][]} source
 * @property {[heading: string, name: string, value: string, note: string][][]} facts
 * @property {string[]} texts
 */

/**
 * @typedef {object} Run
 * @property {number} record of the run as a whole
 * @property {number} repeats
 * @property {number} stride from a record to its counterpart in the next repeat
 * @property {number} chosen
 */

/**
 * @typedef {object} Box
 * @property {number} record in the first repeat of each run around it
 * @property {Box | null} parent
 * @property {Box[]} children
 * @property {number} depth
 * @property {boolean} canOpen
 * @property {boolean} isOpen
 * @property {Run | null} run if it stands for several repeats
 * @property {Wire[]} wires from inside one of its children to inside another
 */

/**
 * @typedef {object} Wire
 * @property {Box} from
 * @property {Box} to
 * @property {string} kind "data", "size", or "saved" for the backward pass
 * @property {string} shape
 */

/** @type {Graph} */
export const graph = JSON.parse(part("graph", HTMLScriptElement).text);
const columns = graph.boxes;
const OPENING = { cannot: 0, closed: 1, open: 2 };

/** @type {Map<number, Box>} */
const boxesByRecord = new Map();

/** @param {number} record */
function boxFor(record) {
  const box = boxesByRecord.get(record);
  if (!box) throw new Error(`record ${record} is not shown`);
  return box;
}

/** @param {number} record */
function addBox(record) {
  const parent = boxesByRecord.get(columns.parent[record]) ?? null;
  const repeats = columns.repeats[record];
  /** @type {Box} */
  const box = {
    record,
    parent,
    children: [],
    depth: 0,
    canOpen: columns.opening[record] !== OPENING.cannot,
    isOpen: columns.opening[record] === OPENING.open,
    run: repeats > 0 ? { record, repeats, stride: columns.stride[record], chosen: 0 } : null,
    wires: [],
  };
  parent?.children.push(box);
  boxesByRecord.set(record, box);
}

/**
 * Gives depths, and lets the only box of a repeat stand for its run.
 * @param {Box} group
 */
function settle(group) {
  group.children = group.children.map((child) => {
    const box = child.run && child.children.length === 1 ? child.children[0] : child;
    Object.assign(box, { run: child.run, parent: group, depth: group.depth + 1 });
    boxesByRecord.set(child.record, box);
    settle(box);
    return box;
  });
}

/**
 * `box`, or the group around it that has this depth.
 * @param {Box} box
 * @param {number} depth
 */
export function ancestorAt(box, depth) {
  while (box.parent && box.depth > depth) box = box.parent;
  return box;
}

/**
 * @param {Box} outer
 * @param {Box} box
 */
export function holds(outer, box) {
  return ancestorAt(box, outer.depth) === outer;
}

/** @param {Graph["wires"][number]} fields */
function addWire([from, to, kind, shape]) {
  const wire = {
    from: boxFor(from),
    to: boxFor(to),
    kind: graph.texts[kind],
    shape: graph.texts[shape],
  };
  let group = wire.from;
  while (group.parent && !holds(group, wire.to)) group = group.parent;
  group.wires.push(wire);
}

graph.shown.forEach(addBox);
export const root = boxFor(0);
settle(root);
graph.wires.forEach(addWire);

/**
 * @param {TextColumn} column
 * @param {number} record
 */
export function textOf(column, record) {
  return graph.texts[columns[column][record]];
}

/**
 * "model.py:12"
 * @param {number} record
 */
export function locationOf(record) {
  const file = textOf("file", record);
  return file && `${file.split(/[/\\]/).at(-1)}:${columns.line[record]}`;
}

/** @param {number} record */
export function isModule(record) {
  return ["block", "layer"].includes(textOf("look", record));
}

/**
 * How far the records that `box` shows are from those of the first repeats.
 * @param {Box | null} box
 * @returns {number}
 */
function offsetIn(box) {
  return box ? offsetIn(box.parent) + (box.run ? box.run.chosen * box.run.stride : 0) : 0;
}

/**
 * The record that a box shows in the chosen repeats.
 * @param {Box} box
 */
export function recordOf(box) {
  return box.record < graph.listedCount ? box.record + offsetIn(box) : box.record;
}

/**
 * The record that names a box: for a run, that of all its repeats.
 * @param {Box} box
 */
export function captionRecordOf(box) {
  return box.run ? box.run.record : recordOf(box);
}

/**
 * The box for a record, with the repeats chosen that show it.
 * @param {number} record
 */
export function locate(record) {
  /** @type {Map<Run | null, number>} */
  const choices = new Map();
  for (; columns.original[record] >= 0; record = columns.original[record]) {
    const runRecord = columns.hiddenBy[record];
    const distance = record - columns.original[record];
    choices.set(boxFor(runRecord).run, distance / columns.stride[runRecord]);
  }
  while (!boxesByRecord.has(record)) record = columns.parent[record];
  for (let box = boxFor(record); box.parent; box = box.parent) {
    if (box.run) box.run.chosen = choices.get(box.run) ?? 0;
  }
  return boxFor(record);
}

/**
 * The same, with the groups around it opened.
 * @param {number} record
 */
export function reveal(record) {
  const box = locate(record);
  for (let group = box.parent; group; group = group.parent) group.isOpen = group.canOpen;
  return standInFor(box);
}

/**
 * A measure of all that a closed box stands for, or of one repeat of it.
 * @param {Measure} measure
 * @param {Box} box
 * @param {"all repeats" | "chosen repeat"} extent
 */
export function measureOf(measure, box, extent) {
  const isLargest = measure === "peak" || measure === "gradient";
  /** @type {(a: number, b: number) => number} */
  const join = (a, b) => isLargest ? Math.max(a, b) : a + b;
  /** @type {(box: Box, offset: number) => number} */
  const once = (box, offset) =>
    box.record < graph.listedCount
      ? columns[measure][box.record + offset]
      : box.children.map((child) => whole(child, offset)).reduce(join);
  /** @type {(box: Box, offset: number) => number} */
  const whole = (box, offset) =>
    Array.from({ length: box.run?.repeats ?? 1 }, (_, repeat) => repeat * (box.run?.stride ?? 0))
      .map((further) => once(box, offset + further))
      .reduce(join);
  return extent === "all repeats" ? whole(box, offsetIn(box.parent)) : once(box, offsetIn(box));
}

/**
 * The wires that enter or leave a box.
 * @param {Box} box
 */
function wiresAround(box) {
  /** @type {Wire[][]} */
  const crossing = [];
  for (let group = box.parent; group; group = group.parent) {
    crossing.push(group.wires.filter((wire) => holds(box, wire.from) !== holds(box, wire.to)));
  }
  return crossing.flat();
}

/**
 * `box`, or the outermost closed group that hides it.
 * @param {Box} box
 */
export function standInFor(box) {
  let shown = box;
  for (let group = box.parent; group; group = group.parent) if (!group.isOpen) shown = group;
  return shown;
}

/**
 * The groups around a box, from the outermost, and the box itself.
 * @param {Box} box
 * @returns {Box[]}
 */
export function trailTo(box) {
  return box.parent ? [...trailTo(box.parent), box] : [];
}

/**
 * The shown boxes that feed a box, and those that it feeds.
 * @param {Box} box
 */
export function neighboursOf(box) {
  const wires = wiresAround(box).sort((a, b) =>
    Number(b.kind === "data") - Number(a.kind === "data")
  );
  /** @param {Box[]} ends */
  const outside = (ends) => [...new Set(ends.filter((end) => !holds(box, end)).map(standInFor))];
  return {
    sources: outside(wires.map(({ from }) => from)),
    readers: outside(wires.map(({ to }) => to)),
  };
}
