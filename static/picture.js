// One picture, and what the model finds in it.
//
// A box is only ever hidden by a better one of its class. So one reply at the lowest confidence usually holds the answer
// for any filter, and the controls act at once. Where that is not exactly so, the gateway is asked each time.

import { asDownload, asJson, upload } from "./api.js";
import { byId, showBlob } from "./dom.js";
import { asRender, conf, isHidden, lowestConf, noteClasses, offerClasses, options, render, tile } from "./filters.js";
import { enter, showCount, showHint, warnOfDemo } from "./findings.js";
import { chosenModel } from "./models.js";
import { drawScene } from "./scene.js";
import { showCommand, showJson, showTimings } from "./transcript.js";

/** @typedef {import("./api.js").Report} Report */

const AS_JSON = { masks: "polygon", overlay: "none", format: "json" };

export class Picture {
  kind = "picture";
  /** The reply at the lowest confidence, while filtering it is exact. @type {Report | undefined} */
  #survey;
  /** The picture with nothing drawn on it. @type {import("./api.js").Download | undefined} */
  #plain;

  /** `path` is what a shell would call the file. @param {File} file @param {string} path */
  constructor(file, path = file.name) {
    this.file = file;
    this.name = file.name;
    this.path = path;
  }

  /** @param {AbortSignal} signal */
  async show(signal) {
    this.#survey = undefined;
    const survey = canBeFiltered() ? await this.#report({ conf: lowestConf(), classes: ownClasses() }, signal) : undefined;
    const isComplete = survey && !survey.truncated;
    const report = isComplete ? survey : await this.#report({}, signal);
    const backdrop = await this.#backdrop(report.image, signal);
    await showBlob(byId("picture"), backdrop.blob, signal);
    this.#survey = isComplete ? survey : undefined;
    noteClasses(report.detections);
    const tiles = report.tiles ? ` · ${report.tiles} tiles` : "";
    byId("caption").textContent = `${this.file.name} · ${report.image.width} × ${report.image.height}${tiles}`;
    showTimings(report.timings_ms);
    enter("done");
    this.#present(report);
    warnOfDemo("hiding-warning", backdrop.warnings);
  }

  /** Follows the controls without the gateway if it can, and says whether it could. */
  refilter() {
    if (!this.#survey || !canBeFiltered() || document.body.dataset.state !== "done") return false;
    this.#present(this.#survey);
    return true;
  }

  /** What the gateway answers for the controls as they are. @param {import("./api.js").Options} changes */
  async download(changes) {
    return asDownload(await upload("inference", this.file, options({ ...AS_JSON, ...changes })));
  }

  /** @type {(changes: import("./api.js").Options, signal: AbortSignal) => Promise<Report>} */
  async #report(changes, signal) {
    return asJson(await upload("inference", this.file, options({ ...AS_JSON, ...changes }), signal));
  }

  /** @param {Report} report */
  #present(report) {
    const confident = report.detections.filter((found) => !this.#survey || found.confidence > conf());
    const detections = confident.filter((found) => !isHidden(found.class_name));
    offerClasses(confident);
    drawScene(report.image, detections, render());
    showCount(detections.length, "detection");
    showHint({ ...report, count: detections.length, isSample: this.path !== this.file.name });
    if (render() === "overlay") showCommand("inference", this.path, options(AS_JSON));
    else showCommand("inference", this.path, options({ render: render(), format: "png" }), `${render()}.png`);
    showJson({ ...report, detections });
  }

  /** What lies under the page's own overlay, or else the gateway's render. @type {(size: import("./api.js").Size, signal: AbortSignal) => Promise<import("./api.js").Download>} */
  async #backdrop(size, signal) {
    const drawn = async (changes) => asDownload(await upload("inference", this.file, options(changes), signal));
    if (render() !== "overlay") return drawn(asRender());
    const nothing = { conf: 1, class_conf: "", tile: "off", render: "overlay", format: "jpeg" };
    this.#plain ??= (await isShownAsRead(this.file, size)) ? { blob: this.file } : await drawn(nothing);
    return this.#plain;
  }
}

const ownClasses = () => chosenModel()?.defaults.classes ?? "";

/** With any of these, a box that a filter leaves out can change the others. */
function canBeFiltered() {
  const { agnostic, refine, class_conf: classConf } = chosenModel()?.defaults ?? {};
  return !agnostic && !refine && !classConf && tile() === "off" && render() === "overlay";
}

/**
 * Whether every browser shows the file as the gateway reads it. Its bytes decide, because its name may lie.
 * Browsers agree on how a JPEG with one EXIF block is turned, and on nothing else's turn, animation or deep colour.
 * @type {(file: File, size: import("./api.js").Size) => Promise<boolean>}
 */
async function isShownAsRead(file, { width, height }) {
  const bytes = new TextDecoder("latin1").decode(await file.arrayBuffer());
  const isPlainPng = bytes.startsWith("PNG", 1) && bytes.charCodeAt(24) <= 8 && !/eXIf|acTL/.test(bytes);
  const isPlainJpeg = bytes.startsWith("\xff\xd8") && bytes.split("Exif\0\0").length <= 2;
  if (!isPlainPng && !isPlainJpeg) return false;
  const fits = (bitmap) => bitmap.width === width && bitmap.height === height;
  return createImageBitmap(file).then(fits, () => false);
}
