// A live camera. One frame at a time goes to the gateway, and is shown together with its own answer.

import { asJson, failure, upload } from "./api.js";
import { byId, element, showBlob } from "./dom.js";
import { drawnFigures, figureOptions, showCounts } from "./figures.js";
import { countable, hides, hidesZones, offerClasses, options, render } from "./filters.js";
import { enter, showCount, showHint } from "./findings.js";
import { LostObjects } from "./lost.js";
import { drawScene } from "./scene.js";
import { Tally } from "./tally.js";

const JPEG_QUALITY = 0.85;
/** After a frame that a busy gateway has refused. */
const PAUSE_MILLISECONDS = 300;

export class Camera {
  kind = "camera";
  name = "camera";
  /** The latest frame. @type {File | undefined} */
  frame;
  #lost = new LostObjects();
  #tally = new Tally([]);
  #since = performance.now();
  /** @type {import("./api.js").Size | undefined} */
  #size;

  /** It runs until `signal` ends it. @param {AbortSignal} signal */
  async show(signal) {
    const stream = await open();
    const stop = () => stream.getTracks().forEach((track) => track.stop());
    signal.addEventListener("abort", stop);
    try {
      signal.throwIfAborted();
      const video = Object.assign(element("video", {}), { srcObject: stream, muted: true, playsInline: true });
      await video.play();
      while (stream.active) await this.#showFrame(video, signal).catch(skipIfBusy);
      throw failure("camera", "The camera has stopped.");
    } finally {
      stop();
      byId("frame").classList.remove("veiled");
    }
  }

  /** Each frame goes by the controls as they are then. One that is not hidden goes from the screen at once. */
  refilter() {
    byId("frame").classList.toggle("veiled", hides() && !hides(byId("frame").dataset.render));
    return true;
  }

  async firstFrame() {
    if (!this.#size) throw failure("", "Wait until the camera shows a picture.");
    return this.#size;
  }

  /** @param {{result: string}} wanted */
  async download({ result }) {
    return { blob: result === "events" ? this.#tally.eventsCsv() : this.#tally.tracksCsv() };
  }

  /** @type {(video: HTMLVideoElement, signal: AbortSignal) => Promise<void>} */
  async #showFrame(video, signal) {
    const started = performance.now();
    const frame = await grab(video);
    const shown = render();
    const { zone = [] } = hidesZones() ? figureOptions() : {};
    const wanted = { masks: "polygon", simplify: 1, format: "json", render: shown, overlay: shown === "overlay" ? "none" : "inline", zone };
    /** @type {import("./api.js").Report} */
    const report = await asJson(await upload("inference", frame, options(wanted), signal));
    const backdrop = report.overlay_base64 ? fromBase64(report.overlay_base64) : frame;
    const covered = hides(shown) ? await this.#lost.cover(backdrop, report.detections, shown) : backdrop;
    // A frame that was under way when the user chose to hide must not show.
    if (shown !== render()) return;
    await showBlob(byId("picture"), covered, signal);
    this.frame = frame;
    this.#size = report.image;
    this.#count(countable(report.detections));
    enter("done");
    drawScene(report.image, report.detections, shown);
    this.refilter();
    offerClasses(report.detections);
    showCount(report.detections.length, "detection");
    showHint({ ...report, count: report.detections.length });
    byId("caption").textContent = `Live · ${(1000 / (performance.now() - started)).toFixed(0)} frames a second`;
    // A tab that nobody looks at gets no next frame, and so sends none.
    await new Promise(requestAnimationFrame);
  }

  /** Counting begins anew with each change of the figures. @param {import("./api.js").Detection[]} detections */
  #count(detections) {
    if (this.#tally.figures !== drawnFigures()) [this.#tally, this.#since] = [new Tally(drawnFigures()), performance.now()];
    if (drawnFigures().length === 0) return;
    this.#tally.add(detections, (performance.now() - this.#since) / 1000, this.#size.height);
    showCounts(this.#tally.counts);
  }
}

/** @param {Error & {code?: string}} error */
async function skipIfBusy(error) {
  if (error.code !== "overloaded") throw error;
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
}

/** @type {(png: string) => Blob} */
const fromBase64 = (png) => new Blob([Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0))], { type: "image/png" });

async function open() {
  if (!navigator.mediaDevices) throw failure("", "A browser offers its camera only over HTTPS, or at localhost.");
  const wanted = { video: { facingMode: "environment", width: { ideal: 1280 } } };
  return navigator.mediaDevices.getUserMedia(wanted).catch((cause) => Promise.reject(failure("camera", cause.message)));
}

/** @type {(video: HTMLVideoElement) => Promise<File>} */
async function grab(video) {
  const canvas = element("canvas", { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
  return new File([blob], "camera.jpg", { type: "image/jpeg" });
}
