// Enlarges the picture inside its stage, which then scrolls.

import { byId } from "./dom.js";

const MOST = 16;
let zoom = 1;

/** The middle of the view stays where it is. A `factor` of 0 shows the whole picture. @param {number} factor */
export function zoomBy(factor) {
  const view = byId("view");
  const across = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
  const down = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
  zoom = Math.min(MOST, Math.max(1, zoom * factor));
  view.style.setProperty("--zoom", zoom);
  view.dataset.isZoomed = zoom > 1;
  view.scrollTo(across * view.scrollWidth - view.clientWidth / 2, down * view.scrollHeight - view.clientHeight / 2);
  byId("zoom-in").disabled = zoom === MOST;
  byId("zoom-out").disabled = zoom === 1;
}

byId("zoom-in").addEventListener("click", () => zoomBy(2));
byId("zoom-out").addEventListener("click", () => zoomBy(0.5));
