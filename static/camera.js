// A live camera. One frame at a time goes to the gateway, and is shown together with its own answer.

import { failure, upload } from "./api.js";
import { byId, element, showBlob } from "./dom.js";
import { asRender, hides, offerClasses, options, render } from "./filters.js";
import { enter, showCount, showHint } from "./findings.js";
import { LostObjects } from "./lost.js";
import { drawScene } from "./scene.js";

const JPEG_QUALITY = 0.85;

export class Camera {
  kind = "camera";
  /** The latest frame. @type {File | undefined} */
  frame;
  #lost = new LostObjects();

  /** It runs until `signal` ends it. @param {AbortSignal} signal */
  async show(signal) {
    const stream = await open();
    const stop = () => stream.getTracks().forEach((track) => track.stop());
    signal.addEventListener("abort", stop);
    try {
      signal.throwIfAborted();
      const video = Object.assign(element("video", {}), { srcObject: stream, muted: true, playsInline: true });
      await video.play();
      while (stream.active) await this.#showFrame(video, signal);
      throw failure("camera", "The camera has stopped.");
    } finally {
      stop();
    }
  }

  /** Each frame goes by the controls as they are then. */
  refilter() {
    return true;
  }

  /** @type {(video: HTMLVideoElement, signal: AbortSignal) => Promise<void>} */
  async #showFrame(video, signal) {
    const started = performance.now();
    const frame = await grab(video);
    const shown = render();
    const ask = (changes) => upload("inference", frame, options(changes), signal);
    const [report, backdrop] = await Promise.all([
      ask({ masks: "polygon", simplify: 1, overlay: "none", format: "json" }).then((reply) => reply.json()),
      shown === "overlay" ? frame : ask(asRender()).then((reply) => reply.blob()),
    ]);
    const covered = hides(shown) ? await this.#lost.cover(backdrop, report.detections, shown) : backdrop;
    // A frame that was under way when the user chose to hide must not show.
    if (shown !== render()) return;
    await showBlob(byId("picture"), covered, signal);
    this.frame = frame;
    enter("done");
    drawScene(report.image, report.detections, render());
    offerClasses(report.detections);
    showCount(report.detections.length, "detection");
    showHint({ ...report, count: report.detections.length });
    byId("caption").textContent = `Live · ${(1000 / (performance.now() - started)).toFixed(0)} frames a second`;
    // A tab that nobody looks at gets no next frame, and so sends none.
    await new Promise(requestAnimationFrame);
  }
}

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
