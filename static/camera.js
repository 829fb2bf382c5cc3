// The browser's camera. One frame at a time goes to the gateway's /live, and is shown together with its own answer.

import { failure } from "./api.js";
import { byId, element, showBlob } from "./dom.js";
import { clearFigures, drawnFigures, figureOptions, showCounts } from "./figures.js";
import { hides, offerClasses, options, render, switchOptions } from "./filters.js";
import { enter, showCount, showHint } from "./findings.js";
import { CountHistory } from "./history.js";
import { LiveSession } from "./live.js";
import { drawScene } from "./scene.js";

const JPEG_QUALITY = 0.85;
/** After a busy gateway has refused the camera. */
const PAUSE_MILLISECONDS = 1000;

export class Camera {
  kind = "camera";
  name = "camera";
  /** The latest frame. @type {File | undefined} */
  frame;
  #history = new CountHistory([]);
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
      while (stream.active) await this.#runSession(video, signal).catch((error) => waitIfPassing(error, signal));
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
    return { blob: result === "events" ? this.#history.eventsCsv() : this.#history.tracksCsv() };
  }

  /**
   * A session has one set of options and one size of frame, so it lasts until either changes.
   * @type {(video: HTMLVideoElement, signal: AbortSignal) => Promise<void>}
   */
  async #runSession(video, signal) {
    // A phone that is turned shows another view, in which the figures have no place.
    if (this.#size && JSON.stringify(this.#size) !== JSON.stringify(sizeOf(video))) clearFigures();
    this.#size &&= sizeOf(video);
    // Counting begins anew with each change of the figures.
    if (this.#history.figures !== drawnFigures()) this.#history = new CountHistory(drawnFigures());
    const settings = () => JSON.stringify([wantedNow(), sizeOf(video)]);
    const [own, shown] = [settings(), render()];
    const session = await LiveSession.open(wantedNow(), signal);
    this.#history.beginSession();
    while (video.srcObject.active && settings() === own) {
      const started = performance.now();
      const frame = await grab(video);
      const line = await session.ask(frame);
      this.#count(line);
      // A frame that was under way when the user chose to hide must not show.
      if (shown !== render()) break;
      await this.#present(frame, line, shown, signal);
      byId("caption").textContent = `Live · ${(1000 / (performance.now() - started)).toFixed(0)} frames a second`;
      // A tab that nobody looks at gets no next frame, and so sends none.
      await new Promise(requestAnimationFrame);
    }
    this.#count(await session.ask("end"));
  }

  /** @type {(frame: File, line: import("./live.js").Line, shown: string, signal: AbortSignal) => Promise<void>} */
  async #present(frame, line, shown, signal) {
    await showBlob(byId("picture"), shown === "overlay" ? frame : fromBase64(line.overlay_base64), signal);
    this.frame = frame;
    this.#size = { width: line.image.width, height: line.image.height };
    enter("done");
    drawScene(line.image, line.detections, shown);
    this.refilter();
    offerClasses(line.detections);
    showCount(line.detections.length, "detection");
    showHint({ ...line, count: line.detections.length });
  }

  /** @param {import("./live.js").Line} line */
  #count(line) {
    this.#history.add(line);
    if (line.counts && this.#history.figures === drawnFigures()) showCounts(this.#history.counts);
  }
}

/** The page draws the overlay itself, and the gateway draws every other render. */
function wantedNow() {
  const [drawn, overlay] = [figureOptions(), render() === "overlay" ? "none" : "inline"];
  return options({ masks: "polygon", simplify: 1, format: "json", render: render(), overlay, ...drawn, ...switchOptions("zone" in drawn) });
}

/** The gateway closes the session of a tab that has been out of view. @type {(error: Error & {code?: string}, signal: AbortSignal) => Promise<void>} */
async function waitIfPassing(error, signal) {
  signal.throwIfAborted();
  if (error.code === "client_too_slow") return;
  if (error.code !== "overloaded") throw error;
  enter("working");
  byId("working").textContent = "Waiting for its turn…";
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  signal.throwIfAborted();
}

/** @type {(video: HTMLVideoElement) => import("./api.js").Size} */
const sizeOf = (video) => ({ width: video.videoWidth, height: video.videoHeight });

/** @type {(png: string) => Blob} */
const fromBase64 = (png) => new Blob([Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0))], { type: "image/png" });

async function open() {
  if (!navigator.mediaDevices) throw failure("", "A browser offers its camera only over HTTPS, or at localhost.");
  const wanted = { video: { facingMode: "environment", width: { ideal: 1280 } } };
  return navigator.mediaDevices.getUserMedia(wanted).catch((cause) => Promise.reject(failure("camera", cause.message)));
}

/** @type {(video: HTMLVideoElement) => Promise<File>} */
async function grab(video) {
  const canvas = element("canvas", sizeOf(video));
  canvas.getContext("2d").drawImage(video, 0, 0);
  const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
  return new File([blob], "camera.jpg", { type: "image/jpeg" });
}
