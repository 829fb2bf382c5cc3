// The latest frame of one of the server's cameras, to draw on, and the TOML for what is drawn.

import { asBlob, call, pathOf } from "./api.js";
import { byId, copyOnClick, showPicture } from "./dom.js";
import { drawnFigures, figureEvents, figureOptions } from "./figures.js";
import { drawScene } from "./scene.js";

/** @type {(name: string, signal: AbortSignal, options?: import("./api.js").Options) => Promise<Blob>} */
export function fetchSnapshot(name, signal, options = {}) {
  const path = pathOf(`cameras/${encodeURIComponent(name)}/snapshot.jpg`, options);
  return call(path, { signal, cache: "no-store" }).then(asBlob);
}

export class Snapshot {
  kind = "snapshot";
  hasFrame = false;

  /** @param {string} name the camera's */
  constructor(name) {
    this.name = name;
  }

  /** @param {import("./state.js").Task} task */
  async run({ signal, show }) {
    const size = await showPicture(byId("picture"), await fetchSnapshot(this.name, signal, { figures: false }), signal);
    drawScene(size, [], "overlay");
    this.caption = `${this.name} · ${size.width} × ${size.height}`;
    this.hasFrame = true;
    show();
  }
}

/** A JSON string is a TOML string too, except that TOML forbids a bare DEL. @type {(texts: string[]) => string} */
const tomlList = (texts) => `[${texts.map((text) => JSON.stringify(text).replaceAll("\x7f", "\\u007f")).join(", ")}]`;

figureEvents.addEventListener("change", () => {
  const { line = [], zone = [] } = figureOptions(drawnFigures());
  // A whole `options` table would be pasted over the camera's own, and so over a render that hides.
  byId("toml").textContent = `line = ${tomlList(line)}\nzone = ${tomlList(zone)}`;
  byId("copy-toml").textContent = "Copy";
});
copyOnClick("copy-toml", "toml");
