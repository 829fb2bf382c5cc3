// Every way to hand the page a picture or a video.

import { asBlob, call, failure } from "./api.js";
import { byId, say } from "./dom.js";
import { chosenModel, limits } from "./models.js";
import { Picture } from "./picture.js";
import { Video } from "./video.js";

/** These include kinds that the gateway refuses, so that such a file gets the advice for videos. */
const VIDEO_NAME = /\.(mp4|m4v|mov|mkv|webm|avi|m2?ts|ts|flv|3gp|mpe?g|wmv|asf|ogv|mxf)$/i;
/** How JPEG, PNG, GIF, BMP, TIFF, WebP, and HEIC or AVIF begin. */
const PICTURE_START = /^(\xff\xd8\xff|\x89PNG|GIF8|BM|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|.{4}ftyp(.{4})*?(hei[cxms]|mif1|avif))/s;
/** How MP4 or MOV, AVI and FLV begin. */
const VIDEO_START = /^(.{4}ftyp|RIFF.{4}AVI |FLV)/s;
const START_BYTES = 32;
/** The multipart form around a file counts too. */
const FORM_BYTES = 1024;

/**
 * `take` gets a name, and a function that opens the file. That may fail, and may be tried again.
 * @param {(name: string, open: () => Promise<Picture | Video>) => void} take
 */
export function onFile(take) {
  const takeFirst = (/** @type {FileList} */ [file, ...others]) => {
    if (!file) return;
    take(file.name, () => open(file));
    say("left-out", others.length > 0 ? `Only the first of ${others.length + 1} files is shown. For many, use seggate predict.` : "");
  };

  for (const [button, input] of [["choose", "file"], ["photograph", "camera"]].map((ids) => ids.map(byId))) {
    button.addEventListener("click", () => input.click());
    input.addEventListener("change", () => {
      takeFirst(input.files);
      input.value = ""; // so that the same file can be chosen again
    });
  }

  for (const button of document.querySelectorAll("[data-sample]")) {
    const name = button.dataset.sample;
    const openSample = async () => new Picture(new File([await asBlob(await call(`static/${name}`))], name), `inputs/${name}`);
    button.addEventListener("click", () => take(name, openSample));
  }

  document.addEventListener("paste", (event) => takeFirst(event.clipboardData.files));
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    takeFirst(event.dataTransfer.files);
  });
}

/** Offers only the samples that show one of the model's classes. */
export function offerSamples() {
  const names = chosenModel()?.class_names.map((name) => name.toLowerCase()) ?? [];
  const buttons = [...document.querySelectorAll("[data-sample]")];
  buttons.forEach((button) => (button.hidden = !button.dataset.shows.split(" ").some((name) => names.includes(name))));
  byId("samples").hidden = buttons.every((button) => button.hidden);
}

/** @type {(blob: Blob) => Promise<ArrayBuffer>} */
const bytesOf = (blob) => blob.arrayBuffer().catch(() => Promise.reject(failure("unreadable", "")));

/** A file's first bytes count before its name, and before the type that the browser has guessed from that. @param {File} file */
async function holdsVideo(file) {
  const start = String.fromCharCode(...new Uint8Array(await bytesOf(file.slice(0, START_BYTES))));
  return !PICTURE_START.test(start) && (VIDEO_START.test(start) || file.type.startsWith("video/") || VIDEO_NAME.test(file.name));
}

/** A picture is copied, so that it no longer matters what becomes of the file. @param {File} file */
async function open(file) {
  const isVideo = await holdsVideo(file);
  const [limit, flag] = isVideo ? [limits.video, "--max-video-mib"] : [limits.picture, "--max-body-mib"];
  const mebibytes = (bytes) => `${(bytes / 2 ** 20).toLocaleString("en", { maximumFractionDigits: 1 })} MiB`;
  if (file.size === 0) throw failure("empty", "");
  if (file.size + FORM_BYTES > limit) {
    throw failure("body_too_large", `It has ${mebibytes(file.size)}, and the limit is ${mebibytes(limit)} (${flag}).`);
  }
  return isVideo ? new Video(file) : new Picture(new File([await bytesOf(file)], file.name));
}
