// The table of what lines and zones have counted, in all and for each class.

import { byId, element } from "./dom.js";

/**
 * @typedef {{to_right: number, to_left: number}} Crossings
 * @typedef {Crossings & {classes: Record<string, Crossings>}} LineCounts
 * @typedef {{entered: number, inside?: number, most_at_once?: number, mean_seconds: number, classes: Record<string, number>}} ZoneCounts
 * @typedef {{lines: Record<string, LineCounts>, zones: Record<string, ZoneCounts>}} Counts
 */

/** @type {(crossings: Crossings) => string} */
const crossingsText = ({ to_right: right, to_left: left }) => `${right} with the arrow, ${left} against`;

/** @param {ZoneCounts} zone */
function staysText({ entered, inside, most_at_once: most, mean_seconds: seconds }) {
  const parts = [`${entered} entered`, most !== undefined && `${most} at most`, `${(seconds ?? 0).toFixed(1)} s each`, inside !== undefined && `${inside} inside`];
  return parts.filter(Boolean).join(", ");
}

/** The children of a `dl` that lists the counts. @param {Counts} [counts] */
export function countRows(counts) {
  const rows = (figures, totalText, classText) =>
    Object.entries(figures ?? {}).flatMap(([name, figure]) => [
      element("dt", {}, name),
      element("dd", { class: "total" }, totalText(figure)),
      ...Object.entries(figure.classes ?? {}).map(([className, own]) => element("dd", { class: "of-class" }, `${className}: ${classText(own)}`)),
    ]);
  return [...rows(counts?.lines, crossingsText, crossingsText), ...rows(counts?.zones, staysText, (entered) => `${entered} entered`)];
}

/** @type {(counts?: Counts) => void} */
export const showCounts = (counts) => byId("counts").replaceChildren(...countRows(counts));
