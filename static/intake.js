// Every way to hand the page a picture or a video.

import { asBlob, call, failure } from "./api.js";
import { byId, say } from "./dom.js";
import { chosenModel, limits } from "./models.js";
import { Picture } from "./picture.js";
import { Video } from "./video.js";

const VIDEO_NAME = /\.(mp4|m4v|mov|mkv|webm|avi|m2?ts|ts|flv)$/i;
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

/** A picture is copied, so that it no longer matters what becomes of the file. @param {File} file */
async function open(file) {
  const isVideo = file.type.startsWith("video/") || VIDEO_NAME.test(file.name);
  const [limit, flag] = isVideo ? [limits.video, "--max-video-mib"] : [limits.picture, "--max-body-mib"];
  const mebibytes = (bytes) => `${(bytes / 2 ** 20).toLocaleString("en", { maximumFractionDigits: 1 })} MiB`;
  if (file.size === 0) throw failure("empty", "");
  if (file.size + FORM_BYTES > limit) {
    throw failure("body_too_large", `It has ${mebibytes(file.size)}, and the limit is ${mebibytes(limit)} (${flag}).`);
  }
  if (isVideo) return new Video(file);
  const bytes = await file.arrayBuffer().catch(() => Promise.reject(failure("unreadable", "")));
  return new Picture(new File([bytes], file.name));
}
