// What the page is showing, and when it asks the gateway anew.

import { isPassing } from "./advice.js";
import { Camera } from "./camera.js";
import { byId, save } from "./dom.js";
import { adoptModel, filters, showAllClasses, showControls } from "./filters.js";
import { enter } from "./findings.js";
import { offerSamples, onFile } from "./intake.js";
import { gateway, keepRefreshing, refreshModels } from "./models.js";
import { Picture } from "./picture.js";

/** A slider that is being dragged asks only once it has rested for this long. */
const REST_MILLISECONDS = 250;

/** @typedef {Picture | import("./video.js").Video | Camera} Source */

/** What the user chose last. It has its `source` once that is open. @type {{open: () => Promise<Source>, source?: Source} | undefined} */
let choice;
let request = new AbortController();
let resting;
/** Whether the failure on show is worth another try when the gateway next answers. */
let shouldRetry = false;

/** @type {(name: string, open: () => Promise<Source>) => void} */
function choose(name, open) {
  choice = { open };
  document.body.dataset.kind = "";
  byId("caption").textContent = name;
  showAllClasses();
  show();
}

/** With `keepsOld`, the last result stays in view meanwhile. `isRetry` is for a try that the user did not ask for. */
async function show({ keepsOld = false, isRetry = false } = {}) {
  if (!choice) return;
  const own = choice;
  const signal = restart();
  if (keepsOld && document.body.dataset.state === "done") document.body.classList.add("stale");
  else enter("working");
  try {
    await started;
    own.source ??= await own.open();
    signal.throwIfAborted();
    document.body.dataset.kind = own.source.kind;
    showControls();
    await own.source.show(signal);
  } catch (error) {
    if (!signal.aborted) fail(error, !isRetry && isPassing(error));
  }
}

/** Ends whatever is under way, and gives the signal for what comes next. */
function restart() {
  clearTimeout(resting);
  shouldRetry = false;
  request.abort();
  request = new AbortController();
  return request.signal;
}

/** @type {(error: Error, isWorthRetrying: boolean) => void} */
function fail(error, isWorthRetrying) {
  restart();
  enter("failed", error);
  shouldRetry = isWorthRetrying;
}

/** @param {HTMLButtonElement} button */
async function download(button) {
  const { source } = choice;
  const name = source.file.name.replace(/(?<=.)\.[^.]*$/, "") + (button.dataset.ending ?? source.ending);
  button.ariaBusy = "true";
  byId("download-error").textContent = "";
  try {
    // If the model has just changed, its result comes on screen first.
    if (!(await refreshModels())) save(await source.download(Object.fromEntries(new URLSearchParams(button.dataset.download))), name);
  } catch (error) {
    byId("download-error").textContent = error.message;
    byId("download-error").dataset.isPassing = isPassing(error);
  }
  button.ariaBusy = "false";
}

gateway.addEventListener("change", () => {
  adoptModel();
  offerSamples();
  show();
});
gateway.addEventListener("answer", () => {
  if (byId("download-error").dataset.isPassing === "true") byId("download-error").textContent = "";
  if (shouldRetry) show({ isRetry: true });
});
gateway.addEventListener("silence", ({ detail: error }) => {
  const { state, kind } = document.body.dataset;
  const isWaiting = state === "working" || kind === "camera" || document.body.classList.contains("stale");
  if (state === "failed") shouldRetry = true;
  else if (isWaiting && error.code === "silent") fail(error, true);
});
filters.addEventListener("change", () => {
  if (!choice || choice.source?.refilter?.()) return;
  clearTimeout(resting);
  resting = setTimeout(() => show({ keepsOld: true }), REST_MILLISECONDS);
  document.body.classList.add("stale");
});

const started = keepRefreshing();
onFile(choose);
byId("live").addEventListener("click", () => choose("Camera", async () => new Camera()));
byId("stop").addEventListener("click", () => {
  const { frame } = choice.source;
  choose(frame.name, async () => new Picture(frame));
});
byId("retry").addEventListener("click", () => show());
for (const button of document.querySelectorAll("[data-download]")) {
  button.addEventListener("click", () => download(button));
}
