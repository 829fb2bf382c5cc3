// The lines and zones that the user draws on a frame, and the table of their counts.

import { byId, element, say } from "./dom.js";

/**
 * @typedef {[number, number]} Point in the frame's pixels
 * @typedef {{kind: "line" | "zone", name: string, points: Point[]}} Figure
 * @typedef {{lines: Record<string, {to_right: number, to_left: number}>,
 *   zones: Record<string, {entered: number, inside?: number, most_at_once?: number, mean_seconds: number}>}} Counts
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
/** An arrow's corners, along its line and to the line's right, in units of its reach. */
const ARROW = [[0, 1], [0.6, 0.15], [0.17, 0.15], [0.17, -1], [-0.17, -1], [-0.17, 0.15], [-0.6, 0.15]];
/** Half of an arrow's length, as a share of the frame's longer side. */
const ARROW_REACH = 0.035;

export const drawnFigures = () => finished;

/** The options that stand for them. @returns {import("./api.js").Options} */
export function figureOptions() {
  const texts = (kind) => finished.filter((figure) => figure.kind === kind).map(({ name, points }) => `${name}=${points.flat()}`);
  return Object.fromEntries(["line", "zone"].map((kind) => [kind, texts(kind)]).filter(([, list]) => list.length > 0));
}

/** The figures that these options stand for. @type {(options: {line?: string[], zone?: string[]}) => Figure[]} */
export function figuresOf(options) {
  const parse = (kind, text) => {
    const equals = text.lastIndexOf("=");
    const numbers = text.slice(equals + 1).split(",").map(Number);
    return { kind, name: text.slice(0, equals), points: numbers.flatMap((x, index) => (index % 2 === 0 ? [[x, numbers[index + 1]]] : [])) };
  };
  return ["line", "zone"].flatMap((kind) => (options[kind] ?? []).map((text) => parse(kind, text)));
}

/** The page's picture shows a frame of this size. @param {import("./api.js").Size} frame */
export function fitFigures(frame) {
  size = frame;
  byId("frame").style.setProperty("--aspect", size.width / size.height);
  byId("figures").setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
  redraw();
}

/** @type {(kind: "line" | "zone", frame: import("./api.js").Size) => void} */
export function startFigure(kind, frame) {
  let number = 1;
  while (finished.some(({ name }) => name === `${kind} ${number}`)) number++;
  draft = { kind, name: `${kind} ${number}`, points: [] };
  fitFigures(frame);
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

/** The children of a `dl` that lists the counts. @param {Counts} [counts] */
export function countRows(counts) {
  const lines = Object.entries(counts?.lines ?? {}).map(([name, line]) => [name, `${line.to_right} with the arrow, ${line.to_left} against`]);
  const stays = ({ entered, inside, most_at_once: most, mean_seconds: seconds }) =>
    [`${entered} entered`, most !== undefined && `${most} at most`, `${(seconds ?? 0).toFixed(1)} s each`, inside !== undefined && `${inside} inside`];
  const zones = Object.entries(counts?.zones ?? {}).map(([name, zone]) => [name, stays(zone).filter(Boolean).join(", ")]);
  return [...lines, ...zones].flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
}

/** @param {Counts} [counts] */
export function showCounts(counts) {
  byId("counts").replaceChildren(...countRows(counts));
  document.body.classList.toggle("counted", counts !== undefined);
}

/**
 * The arrow that lies across a line's middle, and points the way that counts as `to_right`. It is moved into the frame
 * where an edge would cut it.
 * @param {Point[]} ends
 */
function arrow([[x1, y1], [x2, y2]]) {
  const reach = ARROW_REACH * Math.max(size.width, size.height);
  const inFrame = (position, side) => Math.min(side - 1.2 * reach, Math.max(1.2 * reach, position));
  const [x, y] = [inFrame((x1 + x2) / 2, size.width), inFrame((y1 + y2) / 2, size.height)];
  const [dx, dy] = [x2 - x1, y2 - y1].map((length) => (length * reach) / Math.hypot(x2 - x1, y2 - y1));
  const corners = ARROW.map(([along, right]) => [x + along * dx - right * dy, y + along * dy + right * dx]);
  return element("path", { class: "arrow", d: `M${corners.join(" ")}Z` });
}

function redraw() {
  const shape = ({ kind, points }) => element("path", { class: kind, d: `M${points.join(" ")}${kind === "zone" ? "Z" : ""}` });
  // A path of no length shows as a dot. It marks the first click.
  const dots = (draft?.points ?? []).slice(0, 1).map((point) => element("path", { class: "dot", d: `M${point}Z` }));
  const shown = [...finished, draft].filter((figure) => figure?.points.length > 0);
  // After a reload, no frame is shown and its size is unknown until the user draws again.
  const arrows = size ? finished.filter(({ kind }) => kind === "line").map(({ points }) => arrow(points)) : [];
  byId("figures").replaceChildren(...shown.map(shape), ...dots, ...arrows);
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
