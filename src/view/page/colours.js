// Colouring boxes by what was counted or measured in them.

import { html } from "./dom.js";
import { graph, measureOf } from "./model.js";

/** @typedef {import("./model.js").Box} Box */

/**
 * @typedef {object} Colouring
 * @property {string} name
 * @property {import("./model.js").Measure} measure
 * @property {string} meaning
 * @property {(amount: number) => string} format
 * @property {boolean} isLogarithmic
 */

/**
 * @param {string[]} units each a thousand times the one before
 * @returns {(amount: number) => string}
 */
function inUnits(...units) {
  return (amount) => {
    let unit = 0;
    for (; amount >= 999.5 && unit + 1 < units.length; unit++) amount /= 1000;
    return `${Number(amount.toPrecision(3))}${units[unit]}`;
  };
}

/** @param {number} amount */
function magnitude(amount) {
  if (amount === Infinity) return "not finite";
  const isPlain = amount === 0 || (amount >= 1e-3 && amount < 1e5);
  return isPlain ? String(Number(amount.toPrecision(3))) : amount.toExponential(1);
}

/** @type {Colouring[]} */
const everyColouring = [
  {
    name: "time",
    measure: "nanoseconds",
    meaning: "Time",
    format: inUnits(" ns", " µs", " ms", " s"),
    isLogarithmic: false,
  },
  {
    name: "memory",
    measure: "bytes",
    meaning: "Memory of results",
    format: inUnits(" B", " kB", " MB", " GB", " TB"),
    isLogarithmic: false,
  },
  {
    name: "parameters",
    measure: "parameters",
    meaning: "Parameters",
    format: inUnits("", "K", "M", "B", "T"),
    isLogarithmic: false,
  },
  {
    name: "values",
    measure: "peak",
    meaning: "Largest magnitude",
    format: magnitude,
    isLogarithmic: true,
  },
  {
    name: "gradients",
    measure: "gradient",
    meaning: "Largest gradient norm",
    format: magnitude,
    isLogarithmic: true,
  },
];

/**
 * Whether an amount says anything. A measured 0 does, and a count of 0 does not.
 * @param {Colouring} colouring
 * @param {number} amount
 */
export function isMeaningful(colouring, amount) {
  return colouring.isLogarithmic ? amount >= 0 : amount > 0;
}

/** Those for which the graph has numbers. */
export const colourings = everyColouring.filter((one) =>
  isMeaningful(one, graph.boxes[one.measure][0])
);

/**
 * How hot each box is, from 0 to 1 among these, and a legend that says so.
 * @param {Colouring} colouring
 * @param {Box[]} boxes
 */
export function heatMap(colouring, boxes) {
  const amounts = boxes.map((box) => ({
    box,
    amount: measureOf(colouring.measure, box, "all repeats"),
  }))
    .filter(({ amount }) => isMeaningful(colouring, amount));
  const finite = amounts.map(({ amount }) => amount).filter((amount) =>
    amount > 0 && amount < Infinity
  );
  const high = finite.reduce((a, b) => Math.max(a, b), 0);
  const low = colouring.isLogarithmic ? finite.reduce((a, b) => Math.min(a, b), high) : 0;
  const scale = colouring.isLogarithmic ? Math.log : Math.sqrt;
  /** @param {number} amount */
  const heatOf = (amount) => {
    if (amount === 0 || amount === Infinity) return Math.sign(amount);
    return high > low ? (scale(amount) - scale(low)) / (scale(high) - scale(low)) : 1;
  };
  const heats = new Map(
    amounts.map((
      { box, amount },
    ) => [box, { heat: heatOf(amount), label: colouring.format(amount) }]),
  );
  const ramp = html(
    "div",
    {},
    colouring.format(low),
    html("span", { class: "ramp" }),
    colouring.format(high),
  );
  return { heats, legend: [html("small", {}, colouring.meaning), ramp] };
}
