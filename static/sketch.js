// Paints lines and zones over the frame.

import { byId, element } from "./dom.js";

/**
 * @typedef {import("./figures.js").Figure} Figure
 * @typedef {import("./figures.js").Point} Point
 */

/** An arrow's corners, along its line and to the line's right, in units of its reach. */
const ARROW = [[0, 1], [0.6, 0.15], [0.17, 0.15], [0.17, -1], [-0.17, -1], [-0.17, 0.15], [-0.6, 0.15]];
/** Half of an arrow's length, as a share of the frame's longer side. */
const ARROW_REACH = 0.035;

/** @type {import("./api.js").Size} */
let size = { width: 1, height: 1 };
/** `cursor` is where the keyboard would put the next point. @type {{figures: Figure[], draft?: Figure, cursor?: Point}} */
let painted = { figures: [] };

export const frameSize = () => size;

/** The stage shows a picture or a frame of this size. @param {import("./api.js").Size} frame */
export function fitFrame({ width, height }) {
  if (width === size.width && height === size.height) return;
  size = { width, height };
  byId("frame").style.setProperty("--aspect", width / height);
  for (const id of ["shapes", "figures"]) byId(id).setAttribute("viewBox", `0 0 ${width} ${height}`);
  paint(painted);
}

/** @param {typeof painted} sketch */
export function paint(sketch) {
  painted = sketch;
  const { figures, draft, cursor } = sketch;
  const outline = ({ kind, points }) => path(kind, `M${points.join(" ")}${kind === "zone" ? "Z" : ""}`);
  const outlines = [...figures, draft].filter((figure) => figure?.points.length > 0).map(outline);
  const arrows = figures.filter(({ kind }) => kind === "line").map(({ points }) => arrow(points));
  // A path of no length shows as a dot.
  const dots = (draft?.points ?? []).map((point) => path("dot", `M${point}Z`));
  const crosshair = cursor ? [path("cursor", `M${cursor[0]},0V${size.height}M0,${cursor[1]}H${size.width}`)] : [];
  byId("figures").replaceChildren(...outlines, ...arrows, ...dots, ...crosshair);
  byId("figure-names").replaceChildren(...figures.map(nameTag));
}

const path = (name, d) => element("path", { class: name, d });

/** @param {Figure} figure */
function nameTag({ name, points: [[x, y]] }) {
  const [across, down] = [x / size.width, y / size.height];
  const place = { "--top": `${100 * down}%`, "--left": `${100 * across}%`, "--right": `${100 * (1 - across)}%` };
  return element("span", { class: across > 0.75 ? "tag from-right" : "tag", ...place }, name);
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
  return path("arrow", `M${corners.join(" ")}Z`);
}
