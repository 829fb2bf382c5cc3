// The latest frame of one of the server's cameras, to draw on, and the TOML for what is drawn.

import { asBlob, call } from "./api.js";
import { byId, copyOnClick, showBlob } from "./dom.js";
import { figureOptions, figuresOf, fitFigures, restoreFigures } from "./figures.js";
import { enter } from "./findings.js";
import { drawScene } from "./scene.js";

/** @type {(name: string, signal: AbortSignal) => Promise<Blob>} */
export const fetchSnapshot = (name, signal) => call(`cameras/${encodeURIComponent(name)}/snapshot.jpg`, { signal, cache: "no-store" }).then(asBlob);

export class Snapshot {
  kind = "snapshot";
  /** @type {import("./api.js").Size | undefined} */
  #size;

  /** The drawing starts from the lines and zones that the camera has. @param {import("./cameras.js").ServerCamera} camera */
  constructor(camera) {
    this.name = camera.name;
    restoreFigures(figuresOf(camera));
  }

  /** @param {AbortSignal} signal */
  async show(signal) {
    const picture = byId("picture");
    await showBlob(picture, await fetchSnapshot(this.name, signal), signal);
    this.#size = { width: picture.naturalWidth, height: picture.naturalHeight };
    enter("done");
    drawScene(this.#size, [], "overlay");
    fitFigures(this.#size);
    byId("caption").textContent = `${this.name} · ${this.#size.width} × ${this.#size.height}`;
    this.refilter();
  }

  refilter() {
    const { line = [], zone = [] } = figureOptions();
    // A whole `options` table would be pasted over the camera's own, and so over a render that hides.
    byId("toml").textContent = `line = ${tomlList(line)}, zone = ${tomlList(zone)}`;
    byId("copy-toml").textContent = "Copy";
    return true;
  }

  async firstFrame() {
    return this.#size;
  }
}

/** A JSON string is a TOML string too, except that TOML forbids a bare DEL. @type {(texts: string[]) => string} */
const tomlList = (texts) => `[${texts.map((text) => JSON.stringify(text).replaceAll("\x7f", "\\u007f")).join(", ")}]`;

copyOnClick("copy-toml", "toml");
