// Finding a module, operator, weight or line, in closed groups and folded repeats too.

import { html, part } from "./dom.js";
import { graph, isModule, locationOf, textOf } from "./model.js";

const MOST_MATCHES = 50;

/** @type {string[] | undefined} */
let searchTexts;

/**
 * The records that have each word of the query: a whole path or name first, then modules.
 * @param {string} query
 */
function recordsMatching(query) {
  searchTexts ??= Array.from({ length: graph.listedCount }, (_, record) => {
    const texts = [textOf("path", record), textOf("title", record), textOf("detail", record)];
    return [...texts, textOf("remark", record), locationOf(record)].join("\n").toLowerCase();
  });
  const words = query.split(/\s+/);
  /** @type {Record<"whole" | "modules" | "others", number[]>} */
  const found = { whole: [], modules: [], others: [] };
  searchTexts.forEach((text, record) => {
    if (record === 0 || !words.every((word) => text.includes(word))) return;
    const [path, title] = text.split("\n");
    const hasPath = isModule(record) || textOf("look", record) === "weight";
    const isWhole = title === query || (hasPath && `.${path}`.endsWith(`.${query}`));
    found[isWhole ? "whole" : isModule(record) ? "modules" : "others"].push(record);
  });
  return Object.values(found).flat();
}

/** @param {(record: number) => void} goTo */
export function startSearch(goTo) {
  const field = part("search", HTMLInputElement);
  const list = part("matches", HTMLElement);
  /** @type {number[]} */
  let matches = [];
  let chosen = 0;

  /** @param {boolean} isShown */
  const showList = (isShown) => {
    list.hidden = !isShown;
    field.ariaExpanded = String(isShown);
  };
  /** @param {number} place */
  const choose = (place) => {
    chosen = (place + matches.length) % matches.length;
    [...list.children].forEach((item, at) => item.ariaSelected = String(at === chosen));
    list.children[chosen]?.scrollIntoView({ block: "nearest" });
  };
  /** @param {number} record */
  const itemFor = (record) => {
    const where = [textOf("path", record), isModule(record) ? "" : locationOf(record)].filter(
      Boolean,
    ).join(", ");
    const item = html(
      "li",
      { role: "option" },
      html("b", {}, textOf("title", record)),
      " ",
      html("small", {}, where),
    );
    item.addEventListener("click", () => goTo(record));
    return item;
  };
  const update = () => {
    const query = field.value.trim().toLowerCase();
    const all = query ? recordsMatching(query) : [];
    matches = all.slice(0, MOST_MATCHES);
    const rest = all.length === 0 ? "Nothing matches" : `and ${all.length - matches.length} more`;
    const isComplete = all.length > 0 && all.length === matches.length;
    list.replaceChildren(
      ...matches.map(itemFor),
      ...isComplete ? [] : [html("li", {}, html("small", {}, rest))],
    );
    showList(query !== "");
    choose(0);
  };

  field.addEventListener("input", update);
  field.addEventListener("focus", update);
  field.addEventListener("blur", () => showList(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus
  field.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown") choose(chosen + 1);
    else if (event.key === "ArrowUp") choose(chosen - 1);
    else if (event.key === "Escape") part("canvas", SVGElement).focus();
    else if (event.key === "Enter" && matches.length > 0) goTo(matches[chosen]);
    else return;
    event.preventDefault();
  });
}
