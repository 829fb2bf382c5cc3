// Every way to hand the page a picture.

import { call } from "./api.js";
import { byId } from "./dom.js";

/** @type {(take: (file: File) => void, fail: (error: Error) => void) => void} */
export function onPicture(take, fail) {
  const takeFirst = (/** @type {FileList} */ files) => files.length > 0 && take(files[0]);

  for (const [button, input] of [["choose", "file"], ["photograph", "camera"]].map((ids) => ids.map(byId))) {
    button.addEventListener("click", () => input.click());
    input.addEventListener("change", () => {
      takeFirst(input.files);
      input.value = ""; // so that the same file can be chosen again
    });
  }

  for (const button of document.querySelectorAll("[data-sample]")) {
    const name = button.dataset.sample;
    button.addEventListener("click", () => {
      call(`static/${name}`)
        .then((response) => response.blob())
        .then((blob) => take(new File([blob], name, { type: blob.type })), fail);
    });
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
