// The tracks of a finished video, and their list beside it.

import { jsonLines } from "./api.js";
import { colourOf } from "./classes.js";
import { byId, element } from "./dom.js";

/** The list shows no more tracks than this. */
const MAX_ROWS = 500;

/** A track's first detection, and the seconds at which it was seen first and last. @typedef {import("./api.js").Detection & {track_id: number, first: number, last: number}} Track */

/** Reads a video's lines. @type {(response: Response) => Promise<{size: import("./api.js").Size, tracks: Track[]}>} */
export async function readTracks(response) {
  const tracks = new Map();
  let size;
  for await (const line of jsonLines(response)) {
    size = line.image;
    for (const found of line.detections.filter((one) => one.track_id !== null)) {
      tracks.set(found.track_id, { first: line.time, ...found, ...tracks.get(found.track_id), last: line.time });
    }
  }
  return { size, tracks: [...tracks.values()] };
}

/** @param {Track[]} tracks */
export function listTracks(tracks) {
  byId("list").replaceChildren(...tracks.slice(0, MAX_ROWS).map(row));
  byId("list").firstChild?.setAttribute("tabindex", 0);
}

/** @param {Track} track */
function row({ class_name: name, class_id: classId, track_id: id, first, last }) {
  const times = element("span", { class: "area" }, `${first.toFixed(1)} to ${last.toFixed(1)} s`);
  const item = element("li", { class: "track", tabindex: -1, "--colour": colourOf(classId) }, element("span", { class: "name" }, `${name} ${id}`), times);
  const seek = () => (byId("player").currentTime = first);
  item.addEventListener("click", seek);
  item.addEventListener("keydown", ({ key }) => key === "Enter" && seek());
  return item;
}
