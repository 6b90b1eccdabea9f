// The panel: all about the selected box, or else about the graph.

import { colourings, isMeaningful } from "./colours.js";
import { button, html, part } from "./dom.js";
import {
  graph,
  locationOf,
  measureOf,
  neighboursOf,
  recordOf,
  root,
  textOf,
  trailTo,
} from "./model.js";

/** @typedef {import("./model.js").Box} Box */

/**
 * What the panel's buttons do.
 * @typedef {object} Actions
 * @property {(box: Box | null) => void} select
 * @property {(record: number) => void} goTo
 * @property {(box: Box, repeat: number) => void} choose
 */

const MOST_LISTED = 200;
const MOST_NEIGHBOURS = 12;
const SOURCE_REACH = 4; // lines on either side
const SEVERITIES = ["alarm", "fault", "warning", "note"];
const KEYS = [
  ["click", "select"],
  ["Enter", "open or close; so does a double click"],
  ["arrows", "move along the graph"],
  ["Esc", "go out one level"],
  ["[  ]", "step through repeats"],
  ["/", "search"],
  ["+  -  F", "zoom, or show all; Ctrl and the wheel zoom too"],
  ["C  T", "change the colouring, or the theme"],
];

const sourceLines = new Map(graph.source.map(([file, line, text]) => [`${file}:${line}`, text]));

/**
 * @param {string} heading
 * @param {Node[]} contents
 */
function section(heading, ...contents) {
  return contents.length > 0 ? [html("h3", {}, heading), ...contents] : [];
}

/** @param {string[][]} rows each a name, a value, and perhaps a note */
function table(rows) {
  const cells = rows.flatMap(([name, value, note]) => [
    html("dt", {}, name),
    html("dd", {}, value, ...note ? [html("small", {}, note)] : []),
  ]);
  return cells.length > 0 ? [html("dl", {}, ...cells)] : [];
}

/** @param {number} record */
function factsAbout(record) {
  const facts = graph.facts[graph.boxes.facts[record]];
  return [...new Set(facts.map(([heading]) => heading))].flatMap((heading) => {
    const rows = facts.filter(([own]) => own === heading).map(([, ...row]) => row);
    return section(heading, ...table(rows));
  });
}

/** @param {Box} box */
function measuresOf(box) {
  const rows = colourings.filter(({ measure }) => measure !== "parameters").flatMap((colouring) => {
    const amount = measureOf(colouring.measure, box, "chosen repeat");
    return isMeaningful(colouring, amount)
      ? [[colouring.meaning.toLowerCase(), colouring.format(amount)]]
      : [];
  });
  return section("In this run", ...table(rows));
}

/** @param {number} record */
function sourceOf(record) {
  if (!locationOf(record)) return [];
  const here = graph.boxes.line[record];
  const lines = Array.from({ length: 2 * SOURCE_REACH + 1 }, (_, at) => here - SOURCE_REACH + at)
    .flatMap((number) => {
      const text = sourceLines.get(`${graph.boxes.file[record]}:${number}`);
      return text === undefined ? [] : [{ number, text }];
    });
  const indent = Math.min(...lines.map(({ text }) => text.search(/\S/)).filter((at) => at >= 0));
  const rows = lines.map(({ number, text }) =>
    html(
      "div",
      { class: number === here ? "here" : "" },
      html("span", {}, String(number)),
      html("code", { style: `--indent: ${text.search(/\S|$/) - indent}` }, text.trim()),
    )
  );
  const place = html("small", { title: textOf("file", record) }, locationOf(record));
  return section("Source", place, ...rows.length > 0 ? [html("pre", {}, ...rows)] : []);
}

/**
 * @param {import("./model.js").Finding} finding
 * @param {Actions} actions
 */
function findingCard({ kind, severity, message, location, box }, actions) {
  const words = [html("b", {}, kind), " ", html("small", {}, location), html("span", {}, message)];
  const className = `finding ${severity}`;
  return box < 0
    ? html("div", { class: className }, ...words)
    : button(className, () => actions.goTo(box), ...words);
}

/**
 * @param {number} record
 * @param {Actions} actions
 */
function changeCard(record, actions) {
  const word = textOf("remark", record);
  const words = [
    html("b", {}, word),
    " ",
    textOf("title", record),
    " ",
    html("small", {}, textOf("path", record)),
  ];
  return button(`finding ${word}`, () => actions.goTo(record), ...words);
}

/**
 * @template Item
 * @param {string} heading
 * @param {Item[]} items
 * @param {(item: Item) => Node} cardFor
 */
function cardList(heading, items, cardFor) {
  const more = items.length > MOST_LISTED
    ? [html("p", {}, `and ${items.length - MOST_LISTED} more`)]
    : [];
  return section(
    `${heading} (${items.length})`,
    ...items.slice(0, MOST_LISTED).map(cardFor),
    ...more,
  );
}

/**
 * @param {string} heading
 * @param {Box[]} boxes
 * @param {Actions} actions
 */
function chips(heading, boxes, actions) {
  const buttons = boxes.slice(0, MOST_NEIGHBOURS).map((box) =>
    button("", () => actions.select(box), textOf("title", recordOf(box)))
  );
  const more = boxes.length > MOST_NEIGHBOURS ? [`and ${boxes.length - MOST_NEIGHBOURS} more`] : [];
  return boxes.length > 0
    ? section(heading, html("div", { class: "chips" }, ...buttons, ...more))
    : [];
}

/**
 * @param {Box} box
 * @param {Actions} actions
 */
function stepperFor(box, actions) {
  if (!box.run) return [];
  const { chosen, repeats, record } = box.run;
  const slider = document.createElement("input");
  Object.assign(slider, {
    type: "range",
    min: 0,
    max: repeats - 1,
    value: chosen,
    ariaLabel: "Repeat",
  });
  slider.addEventListener("change", () => actions.choose(box, slider.valueAsNumber));
  const row = html(
    "div",
    { class: "stepper" },
    button("previous", () => actions.choose(box, chosen - 1), "‹"),
    slider,
    button("next", () => actions.choose(box, chosen + 1), "›"),
  );
  return section(`Repeat ${chosen + 1} of ${repeats} in ${textOf("title", record)}`, row);
}

/**
 * @param {Box} box
 * @param {Actions} actions
 */
function aboutBox(box, actions) {
  const record = recordOf(box);
  const crumbs = [null, ...trailTo(box).slice(0, -1)].flatMap((group) => [
    button(
      "link",
      () => actions.select(group),
      group ? textOf("title", recordOf(group)) : graph.name || "graph",
    ),
    " › ",
  ]);
  const finding = graph.findings[graph.boxes.finding[record]];
  const loneOperator = box.canOpen || ["input", "output"].includes(textOf("look", record))
    ? []
    : box.children;
  const { sources, readers } = neighboursOf(box);
  return [
    html("small", {}, ...crumbs),
    html("h2", {}, textOf("title", record)),
    html("small", { id: "path" }, textOf("path", record)),
    ...finding ? [findingCard(finding, actions)] : [],
    ...trailTo(box).flatMap((group) => stepperFor(group, actions)),
    ...[box, ...loneOperator].map(recordOf).flatMap(factsAbout),
    ...sourceOf(record),
    ...measuresOf(box),
    ...chips("Reads from", sources, actions),
    ...chips("Feeds", readers, actions),
  ];
}

/** @param {Actions} actions */
function aboutGraph(actions) {
  const findings = SEVERITIES.flatMap((wanted) =>
    graph.findings.filter(({ severity }) => severity === wanted)
  );
  return [
    html("h2", {}, graph.name || "graph"),
    ...cardList("Changes", graph.changes, (record) => changeCard(record, actions)),
    ...factsAbout(root.record),
    ...measuresOf(root),
    ...cardList("Findings", findings, (finding) => findingCard(finding, actions)),
    ...section("Keys", ...table(KEYS)),
  ];
}

/**
 * @param {Box | null} box
 * @param {Actions} actions
 */
export function showPanel(box, actions) {
  part("panel", HTMLElement).replaceChildren(...box ? aboutBox(box, actions) : aboutGraph(actions));
}
