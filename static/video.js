// A video: its progress as the frames come back, and then its result to play.

import { call, failure, jsonLines, upload } from "./api.js";
import { byId, element, showBlob } from "./dom.js";
import { hides, offerClasses, options, render } from "./filters.js";
import { enter, showCount, showHint } from "./findings.js";
import { showCommand } from "./transcript.js";

/** The list shows no more tracks than this. */
const MAX_ROWS = 500;

export class Video {
  kind = "video";
  /** @type {Blob | undefined} */
  #result;
  /** What follows the stem in the name of that result. */
  ending = "";

  /** @param {File} file */
  constructor(file) {
    this.file = file;
  }

  /** @param {AbortSignal} signal */
  async show(signal) {
    enter("working");
    const wanted = options({ render: render(), masks: "none", overlay: "file", format: "json" });
    const response = await upload("video", this.file, wanted, signal).catch((error) => this.#explain(error));
    const duration = Number(response.headers.get("X-Video-Duration"));
    /** Each track's first detection, and when it was seen first and last. */
    const tracks = new Map();
    for await (const line of jsonLines(response)) {
      signal.throwIfAborted();
      if (line.error) throw failure(line.code, line.error);
      if (line.done) return this.#finish(line, tracks, wanted, signal);
      for (const found of line.detections.filter((one) => one.track_id !== null)) {
        tracks.set(found.track_id, { first: line.time, ...found, ...tracks.get(found.track_id), last: line.time });
      }
      byId("working").textContent = `Frame ${line.frame + 1}, ${tracks.size} tracks`;
      Object.assign(byId("progress"), { hidden: !duration, value: duration ? line.time / duration : 0 });
    }
    throw failure("unreachable", "The gateway stopped before the video's end.");
  }

  async download() {
    return this.#result;
  }

  /** A video is too large to copy, and a browser reports a file that has gone as it does a server that has. */
  async #explain(error) {
    const isReadable = await this.file.slice(0, 1).arrayBuffer().then(() => true, () => false);
    throw isReadable ? error : failure("unreadable", "");
  }

  async #finish({ frames, overlay_url: url, warnings }, tracks, wanted, signal) {
    // Behind a proxy, only the page knows for sure where the gateway is.
    this.#result = await (await call(url.slice(url.lastIndexOf("outputs/uploads/")), { signal })).blob();
    this.ending = hides(wanted.render) ? `-${wanted.render ?? render()}.mp4` : "-seg.mp4";
    await showBlob(byId("player"), this.#result, signal);
    byId("caption").textContent = `${this.file.name} · ${frames} frames`;
    byId("list").replaceChildren(...[...tracks.values()].slice(0, MAX_ROWS).map(row));
    enter("done");
    offerClasses([...tracks.values()]);
    showCount(tracks.size, "track");
    showHint({ count: tracks.size, warnings });
    showCommand("video", this.file.name, wanted);
  }
}

function row({ class_name: name, track_id: id, first, last }) {
  const times = element("span", { class: "area" }, `${first.toFixed(1)} to ${last.toFixed(1)} s`);
  const item = element("li", { class: "track" }, element("span", { class: "name" }, `${name} ${id}`), times);
  item.addEventListener("click", () => (byId("player").currentTime = first));
  return item;
}
