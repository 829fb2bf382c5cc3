// The lines and zones that the user draws on a frame, and the table of their counts.

import { byId, element, say } from "./dom.js";

/**
 * @typedef {[number, number]} Point in the frame's pixels
 * @typedef {{kind: "line" | "zone", name: string, points: Point[]}} Figure
 * @typedef {{lines: Record<string, {to_right: number, to_left: number}>,
 *   zones: Record<string, {entered: number, most_at_once: number, mean_seconds: number}>}} Counts
 */

/** It has `change` whenever a figure is finished, or all are removed. */
export const figures = new EventTarget();
/** @type {Figure[]} */
let finished = [];
/** @type {Figure | undefined} */
let draft;
/** @type {import("./api.js").Size} */
let size;

const HINTS = { line: "Click both ends of the line.", zone: "Click each corner of the zone, and then press Done." };

export const drawnFigures = () => finished;

/** The options that stand for them. @returns {import("./api.js").Options} */
export function figureOptions() {
  const texts = (kind) => finished.filter((figure) => figure.kind === kind).map(({ name, points }) => `${name}=${points.flat()}`);
  return Object.fromEntries(["line", "zone"].map((kind) => [kind, texts(kind)]).filter(([, list]) => list.length > 0));
}

/** The page's picture shows a frame of this size. @type {(kind: "line" | "zone", frame: import("./api.js").Size) => void} */
export function startFigure(kind, frame) {
  size = frame;
  draft = { kind, name: `${kind} ${finished.filter((figure) => figure.kind === kind).length + 1}`, points: [] };
  byId("frame").style.setProperty("--aspect", size.width / size.height);
  byId("figures").setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
  redraw();
}

/** @param {Figure[]} saved */
export function restoreFigures(saved) {
  finished = saved;
  redraw();
}

export function clearFigures() {
  [finished, draft] = [[], undefined];
  redraw();
  showCounts();
}

/** @param {Counts} [counts] */
export function showCounts(counts) {
  const lines = Object.entries(counts?.lines ?? {}).map(([name, line]) => [name, `${line.to_right} to its right, ${line.to_left} to its left`]);
  const stays = ({ entered, most_at_once: most, mean_seconds: seconds }) => `${entered} entered, ${most} at most, ${(seconds ?? 0).toFixed(1)} s each`;
  const zones = Object.entries(counts?.zones ?? {}).map(([name, zone]) => [name, stays(zone)]);
  byId("counts").replaceChildren(...[...lines, ...zones].flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  document.body.classList.toggle("counted", counts !== undefined);
}

function redraw() {
  const shape = ({ kind, points }) => element("path", { class: kind, d: `M${points.join(" ")}${kind === "zone" ? "Z" : ""}` });
  // A path of no length shows as a dot. It marks where a line starts, since its right and left go by that.
  const dot = (point) => element("path", { class: "dot", d: `M${point}Z` });
  const shown = [...finished, draft].filter((figure) => figure?.points.length > 0);
  byId("figures").replaceChildren(...shown.flatMap((figure) => [shape(figure), dot(figure.points[0])]));
  document.body.classList.toggle("drawing", draft !== undefined);
  byId("finish-figure").hidden = draft === undefined;
  byId("clear-figures").hidden = finished.length === 0;
  say("drawing-hint", HINTS[draft?.kind] ?? "");
}

/** A figure with too few points is dropped. */
function finish() {
  const isWhole = draft.points.length >= (draft.kind === "line" ? 2 : 3);
  if (isWhole) finished = [...finished, draft];
  draft = undefined;
  redraw();
  if (isWhole) figures.dispatchEvent(new Event("change"));
}

byId("figures").addEventListener("click", ({ clientX, clientY }) => {
  if (!draft) return;
  const { left, top, width, height } = byId("figures").getBoundingClientRect();
  const along = (share, side) => Math.round(Math.min(1, Math.max(0, share)) * side);
  const point = [along((clientX - left) / width, size.width), along((clientY - top) / height, size.height)];
  if (String(point) !== String(draft.points.at(-1))) draft.points.push(point);
  if (draft.kind === "line" && draft.points.length === 2) finish();
  else redraw();
});
byId("finish-figure").addEventListener("click", finish);
byId("clear-figures").addEventListener("click", () => {
  clearFigures();
  figures.dispatchEvent(new Event("change"));
});
