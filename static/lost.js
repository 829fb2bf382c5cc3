// A live camera cannot look ahead, so it keeps hiding where an object was, as the gateway does for a live stream.

import { element } from "./dom.js";

const LOST_MILLISECONDS = 2000;
/** A box that overlaps an earlier one by more than this IoU is the same object. */
const SAME_OBJECT = 0.3;
/** A lost object may have moved, so its box grows by this share of its longer side. */
const GROWTH = 0.15;
/** A lost box is reduced to so many colours along each side. */
const CELLS = 4;

/** @typedef {import("./api.js").Box} Box */

export class LostObjects {
  /** Each object's last box. @type {{box: Box, time: number}[]} */
  #seen = [];
  #previousTime = 0;

  /**
   * The hidden frame, with those objects hidden too that earlier frames had and this one lacks.
   * @type {(frame: Blob, detections: import("./api.js").Detection[], render: string) => Promise<Blob>}
   */
  async cover(frame, detections, render) {
    const time = performance.now();
    // However slowly frames come, what the last one showed still counts.
    const since = Math.min(time - LOST_MILLISECONDS, this.#previousTime);
    const isFound = (earlier) => detections.some(({ box }) => iou(box, earlier.box) > SAME_OBJECT);
    const lost = this.#seen.filter((earlier) => earlier.time >= since && !isFound(earlier));
    this.#seen = [...lost, ...detections.map(({ box }) => ({ box, time }))];
    this.#previousTime = time;
    if (lost.length === 0) return frame;

    const bitmap = await createImageBitmap(frame);
    const canvas = element("canvas", { width: bitmap.width, height: bitmap.height });
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    lost.forEach(({ box }) => hide(canvas, box, render));
    return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg"));
  }
}

/** @type {(canvas: HTMLCanvasElement, box: Box, render: string) => void} */
function hide(canvas, { x1, y1, x2, y2 }, render) {
  const growth = GROWTH * Math.max(x2 - x1, y2 - y1);
  const [left, top] = [x1, y1].map((start) => Math.max(0, start - growth));
  const place = [left, top, Math.min(canvas.width, x2 + growth) - left, Math.min(canvas.height, y2 + growth) - top];
  const cells = element("canvas", { width: CELLS, height: CELLS });
  cells.getContext("2d").fillRect(0, 0, CELLS, CELLS);
  if (render !== "fill") cells.getContext("2d").drawImage(canvas, ...place, 0, 0, CELLS, CELLS);
  Object.assign(canvas.getContext("2d"), { imageSmoothingEnabled: render === "blur" }).drawImage(cells, ...place);
}

/** @type {(one: Box, other: Box) => number} */
export function iou(one, other) {
  const area = ({ x1, y1, x2, y2 }) => Math.max(0, x2 - x1) * Math.max(0, y2 - y1);
  const [x1, y1] = ["x1", "y1"].map((side) => Math.max(one[side], other[side]));
  const [x2, y2] = ["x2", "y2"].map((side) => Math.min(one[side], other[side]));
  const shared = area({ x1, y1, x2, y2 });
  return shared / (area(one) + area(other) - shared);
}
