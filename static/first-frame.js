// A video's first frame with nothing drawn on it, as the backdrop for lines and zones.

import { fromBase64, jsonLines, upload } from "./api.js";
import { element, pause } from "./dom.js";
import { options, UNMARKED } from "./options.js";
import { currentSettings } from "./settings.js";

const FIRST_FRAME_ONLY = { ...UNMARKED, start: 0, end: 0.001, overlay: "inline", format: "json" };
/** Chromium may announce the frame a moment before it can be read. */
const LATE_FRAME_MILLISECONDS = 250;

/** The gateway decodes a file that the browser cannot, which takes another upload. @type {(file: File, signal: AbortSignal) => Promise<Blob>} */
export const firstFrame = (file, signal) => decodedHere(file).catch(() => decodedByGateway(file, signal));

/** @type {(file: File) => Promise<Blob>} */
async function decodedHere(file) {
  const video = Object.assign(element("video", { preload: "auto" }), { src: URL.createObjectURL(file), muted: true });
  try {
    await new Promise((resolve, reject) => Object.assign(video, { onloadeddata: resolve, onerror: reject }));
    const read = () => createImageBitmap(video);
    const bitmap = await read().catch(() => pause(LATE_FRAME_MILLISECONDS).then(read));
    const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
    canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    return await canvas.convertToBlob();
  } finally {
    URL.revokeObjectURL(video.src);
  }
}

/** @type {(file: File, signal: AbortSignal) => Promise<Blob>} */
async function decodedByGateway(file, signal) {
  const reply = await upload("video", file, options(currentSettings(), FIRST_FRAME_ONLY), signal);
  const [line] = await Array.fromAsync(jsonLines(reply));
  if (line.error) throw new Error(line.error);
  return fromBase64(line.overlay_base64);
}
