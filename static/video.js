// A video, which runs as a job: its progress, and then its result to play. The job outlasts a visit to another page.

import { isPassing } from "./advice.js";
import { asBlob, asJson, call, failure, jsonLines, upload } from "./api.js";
import { byId, element, showBlob } from "./dom.js";
import { drawnFigures, figureOptions, restoreFigures, showCounts } from "./figures.js";
import { hides, isMuted, offerClasses, options, render, restoreControls, savedControls, switchOptions } from "./filters.js";
import { enter, showCount, showHint } from "./findings.js";
import { colourOf } from "./scene.js";
import { showCommand } from "./transcript.js";

/** The list shows no more tracks than this. */
const MAX_ROWS = 500;
const POLL_MILLISECONDS = 400;
const REMEMBERED = "seggate-job";

/**
 * @typedef {{controls: ReturnType<typeof savedControls>, figures: import("./figures.js").Figure[]}} Settings
 * @typedef {{id: string, name: string, wanted: import("./api.js").Options, ending: string, settings?: Settings}} Job
 */

export class Video {
  kind = "video";
  /** @type {Job | undefined} */
  #job;
  /** The finished job's state, and the size of its frames. */
  #status;
  /** @type {import("./api.js").Size | undefined} */
  #size;
  /** @type {Blob | undefined} */
  #result;
  /** Once this is so, it is run again only if the user says so. */
  hasRun = false;

  /** A video from an earlier visit has only its job. @param {File | undefined} file @param {Job} [job] */
  constructor(file, job) {
    this.file = file;
    this.name = file?.name ?? job.name;
    this.#job = job;
  }

  static fromEarlierVisit() {
    const job = JSON.parse(sessionStorage.getItem(REMEMBERED));
    return job && new Video(undefined, job);
  }

  /** Sets the controls and the figures to those that the job was run with. */
  restoreSettings() {
    const { settings } = this.#job;
    if (!settings) return;
    restoreControls(settings.controls);
    restoreFigures(settings.figures);
  }

  /** A browser keeps no file through a reload, so the user gives it again. @param {File} file */
  adoptFile(file) {
    this.file = file;
    this.name = file.name;
  }

  /** What follows the stem in the name of the result. */
  get ending() {
    return this.#job.ending;
  }

  /** @param {AbortSignal} signal */
  async show(signal) {
    enter("working");
    byId("again").hidden = true;
    showCounts();
    this.#job ??= await this.#submit(signal);
    this.hasRun = true;
    this.#status = await this.#waitFor(signal).catch((error) => {
      if (!signal.aborted && !isPassing(error)) this.forgetJob();
      throw error;
    });
    await this.#finish(signal);
  }

  /** The result stays, and the page offers to run it again if the controls now ask for another. */
  refilter() {
    if (!this.hasRun) return false;
    const isCurrent = JSON.stringify(wantedNow()) === JSON.stringify(this.#job?.wanted);
    byId("again").hidden = isCurrent;
    byId("run").textContent = this.file ? "Run it" : "Choose it again and run it";
    // A result of other settings may show, or let be heard, what the controls now say is left out.
    const isWithheld = !isCurrent && (hides() || isMuted());
    byId("save-video").disabled = isWithheld;
    byId("withheld").hidden = !isWithheld;
    return true;
  }

  cancel() {
    this.forgetJob();
    this.hasRun = true;
    enter("cancelled");
    this.refilter();
  }

  /** The gateway need not finish or keep what nobody will see. */
  forgetJob() {
    if (this.#job) call(`jobs/${this.#job.id}`, { method: "DELETE" }).catch(() => {});
    this.#job = undefined;
    sessionStorage.removeItem(REMEMBERED);
  }

  close() {
    this.forgetJob();
    byId("again").hidden = true;
  }

  /** @param {{result: string}} wanted */
  async download({ result }) {
    if (result === "overlay") return { blob: this.#result, warnings: this.#status.warnings };
    return { blob: await asBlob(await this.#fetch(result)) };
  }

  /** Shows it as the page's picture, and gives its size. A browser that cannot read the file can read its result. */
  async firstFrame() {
    const readable = (video) => (video ? stillOf(video).catch(() => undefined) : undefined);
    const still = (await readable(this.file)) ?? (await readable(this.#result));
    if (!still) throw failure("", "This browser cannot show the video itself. Draw on it once it has been run.");
    await showBlob(byId("picture"), await new Promise((resolve) => still.toBlob(resolve)), new AbortController().signal);
    return this.#size ?? { width: still.width, height: still.height };
  }

  /** @type {(signal: AbortSignal) => Promise<Job>} */
  async #submit(signal) {
    if (!this.file) throw failure("unreadable", "");
    const [wanted, ending] = [wantedNow(), hides() ? `-${render()}.mp4` : "-seg.mp4"];
    const settings = structuredClone({ controls: savedControls(), figures: drawnFigures() });
    byId("working").textContent = "Uploading…";
    const { id } = await asJson(await upload("jobs", this.file, wanted, signal).catch((error) => this.#explain(error)));
    const job = { id, name: this.name, wanted, ending, settings };
    sessionStorage.setItem(REMEMBERED, JSON.stringify(job));
    return job;
  }

  /** The job goes on through an outage, so that is waited out. @param {AbortSignal} signal */
  async #waitFor(signal) {
    for (;;) {
      const status = await call(`jobs/${this.#job.id}`, { signal }).then(asJson, (error) => (isPassing(error) ? {} : Promise.reject(error)));
      signal.throwIfAborted();
      if (status.state === "failed") throw failure(status.code, status.error);
      if (status.state === "done") return status;
      const { state, done, total } = status;
      byId("working").textContent = { queued: "Waiting for its turn…", running: `Frame ${done}` }[state] ?? "Waiting for the gateway…";
      Object.assign(byId("progress"), { hidden: !total, value: total ? done / total : 0 });
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      signal.throwIfAborted();
    }
  }

  /** A video is too large to copy, and a browser reports a file that has gone as it does a server that has. */
  async #explain(error) {
    const isReadable = await this.file.slice(0, 1).arrayBuffer().then(() => true, () => false);
    throw isReadable ? error : failure("unreadable", "");
  }

  /** Behind a proxy, only the page knows for sure where the gateway is. @type {(result: string, signal?: AbortSignal) => Promise<Response>} */
  #fetch(result, signal) {
    const url = this.#status[`${result}_url`];
    return call(url.slice(url.lastIndexOf("outputs/")), { signal });
  }

  /** @param {AbortSignal} signal */
  async #finish(signal) {
    /** Each track's first detection, and when it was seen first and last. */
    const tracks = new Map();
    for await (const line of jsonLines(await this.#fetch("lines", signal))) {
      this.#size = line.image;
      for (const found of line.detections.filter((one) => one.track_id !== null)) {
        tracks.set(found.track_id, { first: line.time, ...found, ...tracks.get(found.track_id), last: line.time });
      }
    }
    this.#result = await asBlob(await this.#fetch("overlay", signal));
    await showBlob(byId("player"), this.#result, signal);
    const { frames, warnings, counts } = this.#status;
    byId("caption").textContent = `${this.name} · ${frames} frames`;
    byId("list").replaceChildren(...[...tracks.values()].slice(0, MAX_ROWS).map(row));
    byId("list").firstChild?.setAttribute("tabindex", 0);
    enter("done");
    offerClasses([...tracks.values()]);
    showCount(tracks.size, "track");
    showCounts(counts);
    showHint({ count: tracks.size, warnings, isHidden: this.#job.ending !== "-seg.mp4" });
    showCommand("video", this.name, this.#job.wanted);
    this.refilter();
  }
}

/** The video has the colours of the classes, so that the key beside it is true. */
function wantedNow() {
  const drawn = figureOptions();
  return options({ render: render(), masks: "none", overlay: "file", format: "json", color_by: "class", ...drawn, ...switchOptions("zone" in drawn) });
}

/** @type {(file: Blob) => Promise<HTMLCanvasElement>} */
async function stillOf(file) {
  const video = Object.assign(element("video", { preload: "auto" }), { src: URL.createObjectURL(file), muted: true });
  try {
    await new Promise((resolve, reject) => Object.assign(video, { onloadeddata: resolve, onerror: reject }));
    const bitmap = await createImageBitmap(video);
    const canvas = element("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    return canvas;
  } finally {
    URL.revokeObjectURL(video.src);
  }
}

function row({ class_name: name, class_id: classId, track_id: id, first, last }) {
  const times = element("span", { class: "area" }, `${first.toFixed(1)} to ${last.toFixed(1)} s`);
  const item = element("li", { class: "track", tabindex: -1, "--colour": colourOf(classId) }, element("span", { class: "name" }, `${name} ${id}`), times);
  const seek = () => (byId("player").currentTime = first);
  item.addEventListener("click", seek);
  item.addEventListener("keydown", ({ key }) => key === "Enter" && seek());
  return item;
}
