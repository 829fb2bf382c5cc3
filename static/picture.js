// One picture, and what the model finds in it.
//
// A box is only ever hidden by a better one of its class. So one reply at the lowest confidence usually holds the answer
// for any filter, and the controls act at once. Where that is not exactly so, the gateway is asked each time.

import { asBlob, asJson, upload } from "./api.js";
import { offerClasses } from "./classes.js";
import { lowestConf } from "./controls.js";
import { byId, showPicture } from "./dom.js";
import { showCount, showHint } from "./findings.js";
import { options, UNMARKED } from "./options.js";
import { AS_JSON, AS_PNG, pictureOffers } from "./picture-offers.js";
import { drawScene } from "./scene.js";
import { currentSettings } from "./settings.js";
import { showCommand, showJson, showTimings } from "./transcript.js";

/**
 * @typedef {import("./api.js").Report} Report
 * @typedef {import("./settings.js").Settings} Settings
 */

export class Picture {
  kind = "picture";
  /** Gives the options of each request about this picture. */
  optionsFor = options;
  /** @type {{settings: Settings, report: Report} | undefined} */
  result;
  /** The reply at the lowest confidence, if the result was filtered from it. @type {Report | undefined} */
  #survey;
  /** The picture with nothing drawn on it. @type {Blob | undefined} */
  #plain;

  /** `path` is what a shell would call the file. @param {File} file @param {string} path */
  constructor(file, path = file.name) {
    this.file = file;
    this.name = file.name;
    this.path = path;
  }

  get caption() {
    const { image, tiles } = this.result?.report ?? {};
    return [this.name, image && `${image.width} × ${image.height}`, tiles && `${tiles} tiles`].filter(Boolean).join(" · ");
  }

  get offers() {
    return this.result ? pictureOffers(this.file, this.result, this.optionsFor) : [];
  }

  get isOutdated() {
    const [made, now] = [this.result?.settings, currentSettings()];
    return !made || made.model !== now.model || JSON.stringify(this.optionsFor(made, {})) !== JSON.stringify(this.optionsFor(now, {}));
  }

  /** @param {import("./state.js").Task} task */
  async run({ signal, show }) {
    const settings = currentSettings();
    const ask = async (asked) => asJson(await upload("inference", this.file, this.optionsFor(asked, AS_JSON), signal));
    const survey = canBeFiltered(settings) ? await ask({ ...settings, conf: lowestConf(settings), classesOff: [] }) : undefined;
    const isComplete = survey && !survey.truncated;
    const report = isComplete ? survey : await ask(settings);
    await showPicture(byId("picture"), await this.#backdrop(settings, report.image, signal), signal);
    this.#survey = isComplete ? survey : undefined;
    showTimings(report.timings_ms);
    this.#present(settings, report);
    show();
  }

  /** Follows the settings without the gateway if it can, and says whether it could. */
  refilter() {
    const settings = currentSettings();
    if (this.#survey && settings.model === this.result.settings.model && canBeFiltered(settings)) this.#present(settings, this.#survey);
    return !this.isOutdated;
  }

  /** @type {(settings: Settings, reply: Report) => void} */
  #present(settings, reply) {
    const { render, conf, classesOff } = settings;
    const confident = reply.detections.filter((found) => !this.#survey || found.confidence > conf);
    const detections = confident.filter((found) => !classesOff.some(({ name }) => name === found.class_name));
    this.result = { settings, report: { ...reply, detections } };
    offerClasses(confident);
    drawScene(reply.image, detections, render);
    showCount(detections.length, "detection");
    showHint({ ...reply, render, count: detections.length, isSample: this.path !== this.name });
    if (render === "overlay") showCommand("inference", this.path, this.optionsFor(settings, AS_JSON));
    else showCommand("inference", this.path, this.optionsFor(settings, AS_PNG), `${render}.png`);
    showJson(this.result.report);
  }

  /** What lies under the page's own overlay, or else the gateway's render. @type {(settings: Settings, size: import("./api.js").Size, signal: AbortSignal) => Promise<Blob>} */
  async #backdrop(settings, size, signal) {
    const drawn = async (wanted) => asBlob(await upload("inference", this.file, wanted, signal));
    // JPEG keeps neither transparency nor ids.
    if (settings.render !== "overlay") return drawn(this.optionsFor(settings, { format: ["cutout", "mask"].includes(settings.render) ? "png" : "jpeg" }));
    this.#plain ??= (await isShownAsRead(this.file, size)) ? this.file : await drawn(this.optionsFor(settings, { ...UNMARKED, format: "jpeg" }));
    return this.#plain;
  }
}

/** With any of these, a box that a filter leaves out can change the others. @param {Settings} settings */
function canBeFiltered({ model, tile, render }) {
  const { agnostic, refine, class_conf: classConf } = model?.defaults ?? {};
  return !agnostic && !refine && !classConf && tile === "off" && render === "overlay";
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
