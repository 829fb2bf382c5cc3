// The browser's camera. One frame at a time goes to the gateway's /live, and is shown together with its own answer.

import { failure, fromBase64 } from "./api.js";
import { offerClasses } from "./classes.js";
import { byId, element, pause, showPicture } from "./dom.js";
import { stopDrawing } from "./drawing.js";
import { setFigures } from "./figures.js";
import { showCount, showHint } from "./findings.js";
import { CountHistory } from "./history.js";
import { LiveSession } from "./live.js";
import { frameOptions, trackingOptions } from "./options.js";
import { Picture } from "./picture.js";
import { drawScene } from "./scene.js";
import { currentSettings } from "./settings.js";
import { state } from "./state.js";
import { showState } from "./status.js";

const JPEG_QUALITY = 0.85;
/** After a busy gateway has refused the camera. */
const PAUSE_MILLISECONDS = 1000;

/**
 * @typedef {import("./settings.js").Settings} Settings
 * @typedef {import("./state.js").Task} Task
 */

export class Camera {
  kind = "camera";
  name = "camera";
  takesZones = true;
  /** A camera starts only on a press. */
  mayRetry = false;
  /** @type {{settings: Settings, framesPerSecond: number} | undefined} */
  result;
  /** The latest frame, with nothing drawn on it. @type {File | undefined} */
  frame;
  #history;
  /** The size of the frames that the figures were drawn on. @type {import("./api.js").Size | undefined} */
  #size;
  /** It resolves once the history has all of the last run that was stopped. @type {Promise<void> | undefined} */
  #ending;

  /** @param {Camera} [stopped] a camera whose counting goes on */
  constructor(stopped) {
    this.#history = stopped?.#history ?? new CountHistory();
    this.#size = stopped?.#size;
    this.#ending = stopped?.#ending;
    this.frame = stopped?.frame;
  }

  get caption() {
    if (state.phase === "done") return `Live · ${this.result.framesPerSecond.toFixed(0)} frames a second`;
    return state.phase === "failed" ? "Camera · off" : "Camera";
  }

  get counts() {
    return this.#history.counts;
  }

  get offers() {
    const tables = [
      { label: "Events CSV", ending: "-events.csv", fetch: async () => (await this.#completeHistory()).eventsCsv() },
      { label: "Tracks CSV", ending: "-tracks.csv", fetch: async () => (await this.#completeHistory()).tracksCsv() },
    ];
    return this.#history.hasCounted ? tables : [];
  }

  /** It runs until the task's signal ends it. @param {Task} task */
  async run(task) {
    const stream = await open();
    const stop = () => stream.getTracks().forEach((track) => track.stop());
    /** @type {Promise<void> | undefined} */
    let session;
    task.signal.addEventListener("abort", () => {
      stop();
      if (session) this.#ending = session.catch(() => {});
    });
    try {
      task.signal.throwIfAborted();
      const video = Object.assign(element("video", {}), { srcObject: stream, muted: true, playsInline: true });
      await video.play();
      await this.#ending;
      while (stream.active && !task.signal.aborted) {
        session = this.#runSession(video, task);
        await session.catch((error) => waitIfPassing(error, task));
      }
      throw failure("camera", "The camera has stopped.");
    } finally {
      stop();
    }
  }

  async showFrame() {
    if (!this.result) throw failure("", "Wait until the camera shows a picture.");
  }

  async #completeHistory() {
    await this.#ending;
    return this.#history;
  }

  /**
   * A session has one set of options and one size of frame, so it lasts until either changes or the camera is stopped.
   * @type {(video: HTMLVideoElement, task: Task) => Promise<void>}
   */
  async #runSession(video, { signal, show }) {
    // A phone that is turned shows another view, in which the figures have no place.
    if (this.#size && JSON.stringify(this.#size) !== JSON.stringify(sizeOf(video))) {
      stopDrawing();
      setFigures([]);
    }
    this.#size = sizeOf(video);
    const request = () => JSON.stringify([liveOptions(currentSettings()), sizeOf(video)]);
    const [settings, ownRequest] = [currentSettings(), request()];
    const session = await LiveSession.open(liveOptions(settings), signal);
    this.#history.beginSession(settings.figures);
    try {
      while (!signal.aborted && video.srcObject.active && request() === ownRequest) {
        const started = performance.now();
        const frame = await grab(video);
        const line = await session.ask(frame);
        this.#history.add(line);
        await present(frame, line, settings.render, signal).catch((error) => signal.aborted || Promise.reject(error));
        if (signal.aborted) break;
        this.frame = frame;
        this.result = { settings, framesPerSecond: 1000 / (performance.now() - started) };
        show();
        // A tab that nobody looks at gets no next frame, and so sends none.
        await new Promise(requestAnimationFrame);
      }
      this.#history.add(await session.ask("end"));
    } finally {
      session.close();
      this.#history.endSession();
      showState();
    }
  }
}

/** A stopped camera's last frame is a picture that keeps the camera's zones, counts and tables. */
export class LastFrame extends Picture {
  takesZones = true;
  optionsFor = frameOptions;

  /** @param {Camera} camera */
  constructor(camera) {
    super(camera.frame);
    this.camera = camera;
  }

  get counts() {
    return this.camera.counts;
  }

  get offers() {
    return [...super.offers, ...this.camera.offers.map((table) => ({ ...table, note: "These hold all that the camera counted until it was stopped." }))];
  }
}

/** The page draws the overlay itself, and the gateway draws every other render. @type {(settings: Settings) => import("./api.js").Options} */
const liveOptions = (settings) => trackingOptions(settings, { masks: "polygon", simplify: 1, format: "json", overlay: settings.render === "overlay" ? "none" : "inline" });

/** @type {(frame: File, line: import("./live.js").Line, render: string, signal: AbortSignal) => Promise<void>} */
async function present(frame, line, render, signal) {
  await showPicture(byId("picture"), render === "overlay" ? frame : fromBase64(line.overlay_base64), signal);
  offerClasses(line.detections);
  drawScene(line.image, line.detections, render);
  showCount(line.detections.length, "detection");
  showHint({ ...line, render, count: line.detections.length });
}

/** The gateway closes the session of a tab that has been out of view. @type {(error: Error & {code?: string}, task: Task) => Promise<void>} */
async function waitIfPassing(error, { signal, wait }) {
  signal.throwIfAborted();
  if (error.code === "client_too_slow") return;
  if (error.code !== "overloaded") throw error;
  wait("Waiting for its turn…");
  await pause(PAUSE_MILLISECONDS);
  signal.throwIfAborted();
}

/** @type {(video: HTMLVideoElement) => import("./api.js").Size} */
const sizeOf = (video) => ({ width: video.videoWidth, height: video.videoHeight });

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
