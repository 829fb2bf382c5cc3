// The lines and zones that have been drawn, and the earlier sets of them that Undo goes back to.

/**
 * @typedef {[number, number]} Point in the frame's pixels
 * @typedef {{kind: "line" | "zone", name: string, points: Point[]}} Figure
 */

export const KINDS = ["line", "zone"];
const MAX_UNDO_STEPS = 100;

/** It has `change` whenever the set of figures changes. */
export const figureEvents = new EventTarget();
/** The present set comes last. No set is ever changed in place. @type {Figure[][]} */
let sets = [[]];

export const drawnFigures = () => sets.at(-1);
export const canUndoFigures = () => sets.length > 1;

/** Starts from these figures, with nothing to undo. @type {(figures: Figure[]) => void} */
export const setFigures = (figures) => keep([figures]);
/** @type {(figures: Figure[]) => void} */
export const changeFigures = (figures) => keep([...sets.slice(-MAX_UNDO_STEPS), figures]);
export const undoFigures = () => canUndoFigures() && keep(sets.slice(0, -1));

/** @param {Figure[][]} newSets */
function keep(newSets) {
  sets = newSets;
  figureEvents.dispatchEvent(new Event("change"));
}

/**
 * A removed figure keeps its name, because the camera's tables may still have rows of it.
 * @param {Figure["kind"]} kind
 * @param {string} serverFigures the server's default for the option of this kind
 */
export function unusedName(kind, serverFigures = "") {
  const used = new Set(sets.flat().map(({ name }) => name));
  const isTaken = (name) => used.has(name) || serverFigures.includes(`${name}=`);
  let number = 1;
  while (isTaken(`${kind} ${number}`)) number++;
  return `${kind} ${number}`;
}

/** @type {(figures: Figure[]) => {line?: string[], zone?: string[]}} */
export function figureOptions(figures) {
  const texts = (kind) => figures.filter((figure) => figure.kind === kind).map(({ name, points }) => `${name}=${points.flat()}`);
  return Object.fromEntries(KINDS.map((kind) => [kind, texts(kind)]).filter(([, list]) => list.length > 0));
}

/** The figures that these options stand for. @type {(options: {line?: string[], zone?: string[]}) => Figure[]} */
export function figuresOf(options) {
  const parse = (kind, text) => {
    const equals = text.lastIndexOf("=");
    const numbers = text.slice(equals + 1).split(",").map(Number);
    return { kind, name: text.slice(0, equals), points: numbers.flatMap((x, index) => (index % 2 === 0 ? [[x, numbers[index + 1]]] : [])) };
  };
  return KINDS.flatMap((kind) => (options[kind] ?? []).map((text) => parse(kind, text)));
}

/** Why the gateway would refuse the figure, or "" if it would take it. @param {Figure} figure */
export function flawOf({ kind, points }) {
  if (kind === "line") return points.length < 2 ? "A line needs two ends." : "";
  if (points.length < 3) return "A zone needs three corners or more.";
  const edges = points.map((point, index) => [point, points[(index + 1) % points.length]]);
  const straddles = (edge, [from, to]) => turn(edge, from) * turn(edge, to) < 0;
  if (edges.some((one) => edges.some((other) => straddles(one, other) && straddles(other, one)))) return "This zone crosses itself.";
  const twiceArea = edges.reduce((sum, edge) => sum + turn(edge, [0, 0]), 0);
  return Math.abs(twiceArea) < 2 ? "This zone's corners lie on one line." : "";
}

/** Twice the area of the triangle of an edge and a point. Its sign says on which side the point lies. @type {(edge: Point[], point: Point) => number} */
const turn = ([[x1, y1], [x2, y2]], [x, y]) => (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1);
