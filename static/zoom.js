// Enlarges the picture inside its stage, which then scrolls and can be dragged.

import { byId } from "./dom.js";

const MOST = 16;
/** A mouse that moves less than this while it is pressed is clicking, and not dragging. */
const DRAG_PIXELS = 4;
const view = byId("view");
let zoom = 1;
/** Where the mouse was pressed, and how far the view was scrolled then. @type {{x: number, y: number, left: number, top: number} | undefined} */
let grip;

/** The middle of the view stays where it is. A `factor` of 0 shows the whole picture. @param {number} factor */
export function zoomBy(factor) {
  const across = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
  const down = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
  zoom = Math.min(MOST, Math.max(1, zoom * factor));
  view.style.setProperty("--zoom", zoom);
  view.dataset.isZoomed = zoom > 1;
  centreOn(across, down);
  byId("zoom-in").disabled = zoom === MOST;
  byId("zoom-out").disabled = zoom === 1;
}

/** Shows the point at these shares of an enlarged picture's sides. @type {(across: number, down: number) => void} */
export function bringIntoView(across, down) {
  if (zoom === 1) return;
  centreOn(across, down);
  view.scrollIntoView({ block: "nearest" });
}

/** @type {(across: number, down: number) => void} */
const centreOn = (across, down) => view.scrollTo(across * view.scrollWidth - view.clientWidth / 2, down * view.scrollHeight - view.clientHeight / 2);

// A finger scrolls the view by itself, and so does a scroll bar, which lies outside the frame.
byId("frame").addEventListener("pointerdown", ({ pointerType, button, clientX: x, clientY: y }) => {
  grip = zoom > 1 && pointerType === "mouse" && button === 0 ? { x, y, left: view.scrollLeft, top: view.scrollTop } : undefined;
});
view.addEventListener("pointermove", ({ pointerId, buttons, clientX, clientY }) => {
  if (buttons !== 1) grip = undefined;
  if (!grip) return;
  const [across, down] = [clientX - grip.x, clientY - grip.y];
  // The capture also keeps the click at a drag's end from choosing the shape under it.
  if (Math.hypot(across, down) >= DRAG_PIXELS) view.setPointerCapture(pointerId);
  if (view.hasPointerCapture(pointerId)) view.scrollTo(grip.left - across, grip.top - down);
});
byId("zoom-in").addEventListener("click", () => zoomBy(2));
byId("zoom-out").addEventListener("click", () => zoomBy(0.5));
