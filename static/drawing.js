// Drawing and removing lines and zones, with a pointer or with the keyboard.

import { byId, element, say } from "./dom.js";
import { canUndoFigures, changeFigures, drawnFigures, figureEvents, flawOf, undoFigures, unusedName } from "./figures.js";
import { chosenModel } from "./models.js";
import { frameSize, paint } from "./sketch.js";

const HINTS = { line: "Click both ends of the line.", zone: "Click each corner of the zone, and then press Done." };
const KEYS_HINT = "The arrow keys and Enter set points too, and Escape cancels.";
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** An arrow key moves the cursor by this share of the frame's side, or with Shift by one pixel. */
const KEY_STEP = 0.025;

/** The figure that is being drawn. @type {import("./figures.js").Figure | undefined} */
let draft;
/** Where the keyboard puts the next point. @type {import("./figures.js").Point} */
let cursor;
/** It has `change` whenever the draft may have changed. */
export const draftEvents = new EventTarget();

export const isZoneBegun = () => draft?.kind === "zone" && draft.points.length > 0;

/** @param {"line" | "zone"} kind */
export function startDrawing(kind) {
  const { width, height } = frameSize();
  draft = { kind, name: unusedName(kind, chosenModel()?.defaults[kind]), points: [] };
  cursor = inFrame([width / 2, height / 2]);
  redraw();
  byId("figures").focus();
}

/** Drops the draft. */
export function stopDrawing() {
  const button = draft && byId(`draw-${draft.kind}`);
  // The frame and the Done button are about to lose the focus.
  if (["figures", "finish-figure"].includes(document.activeElement.id)) button?.focus({ preventScroll: true });
  draft = undefined;
  redraw();
}

/** Keeps the draft, if there is one. Gives false, and says why, if it is begun but cannot be used as it is. */
export function finishDrawing() {
  const figure = draft;
  const isBegun = figure?.points.length > 0;
  if (isBegun && flawOf(figure)) {
    say("drawing-hint", `${flawOf(figure)} Go on drawing, or press Undo or Escape.`);
    return false;
  }
  stopDrawing();
  if (isBegun) changeFigures([...drawnFigures(), figure]);
  return true;
}

/** Takes back the draft's last point, or the empty draft, or else the last change of the figures. */
function undo() {
  if (!draft) undoFigures();
  else if (draft.points.pop()) redraw();
  else stopDrawing();
}

/** @param {import("./figures.js").Point} point */
function addPoint(point) {
  if (String(point) !== String(draft.points.at(-1))) draft.points.push(point);
  if (draft.kind === "line" && draft.points.length === 2) finishDrawing();
  else redraw();
}

/** @type {(point: number[]) => import("./figures.js").Point} */
function inFrame([x, y]) {
  const { width, height } = frameSize();
  return [Math.min(width, Math.max(0, Math.round(x))), Math.min(height, Math.max(0, Math.round(y)))];
}

function redraw() {
  paint({ figures: drawnFigures(), draft, cursor: draft && cursor });
  document.body.classList.toggle("drawing", draft !== undefined);
  byId("figures").tabIndex = draft ? 0 : -1;
  // The buttons keep their places, so that no click lands on another than the one that was aimed at.
  byId("finish-figure").disabled = !draft;
  byId("undo").disabled = !draft && !canUndoFigures();
  const flaw = draft?.points.length > 2 && flawOf(draft);
  say("drawing-hint", draft ? flaw || `${HINTS[draft.kind]} ${KEYS_HINT}` : "");
  draftEvents.dispatchEvent(new Event("change"));
}

/** @param {import("./figures.js").Figure} figure */
function removeButton(figure) {
  const button = element("button", { "aria-label": `Remove ${figure.name}` }, `${figure.name} ×`);
  button.addEventListener("click", () => {
    changeFigures(drawnFigures().filter((other) => other !== figure));
    byId("undo").focus();
  });
  return button;
}

figureEvents.addEventListener("change", () => {
  byId("figure-list").replaceChildren(...drawnFigures().map(removeButton));
  redraw();
});
byId("figures").addEventListener("click", ({ clientX, clientY }) => {
  if (!draft) return;
  const [box, { width, height }] = [byId("figures").getBoundingClientRect(), frameSize()];
  addPoint(inFrame([((clientX - box.left) / box.width) * width, ((clientY - box.top) / box.height) * height]));
});
byId("figures").addEventListener("keydown", (event) => {
  const direction = DIRECTIONS[event.key];
  if (!draft || !(direction || ["Enter", " ", "Backspace"].includes(event.key))) return;
  event.preventDefault();
  if (event.key === "Backspace") return undo();
  // A second Enter on a zone's last corner closes it.
  if (!direction) return String(cursor) === String(draft.points.at(-1)) ? finishDrawing() : addPoint(cursor);
  const { width, height } = frameSize();
  const [across, down] = [width, height].map((side) => (event.shiftKey ? 1 : Math.max(1, KEY_STEP * side)));
  cursor = inFrame([cursor[0] + direction[0] * across, cursor[1] + direction[1] * down]);
  redraw();
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && stopDrawing());
byId("finish-figure").addEventListener("click", finishDrawing);
byId("undo").addEventListener("click", undo);
