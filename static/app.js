// What the page is showing, and when it asks the gateway anew.

import { adviceFor, isPassing } from "./advice.js";
import { failure } from "./api.js";
import { Camera } from "./camera.js";
import { cameraList, keepListingCameras } from "./cameras.js";
import { byId, save, say } from "./dom.js";
import { clearFigures, figures, startFigure } from "./figures.js";
import { adoptModel, filters, showAllClasses, showControls } from "./filters.js";
import { enter, warnOfDemo } from "./findings.js";
import { offerSamples, onFile } from "./intake.js";
import { gateway, keepRefreshing, refreshModels } from "./models.js";
import { Picture } from "./picture.js";
import { Snapshot } from "./snapshot.js";
import { Video } from "./video.js";
import { zoomBy } from "./zoom.js";

/** A slider that is being dragged asks only once it has rested for this long. */
const REST_MILLISECONDS = 250;

/** @typedef {Picture | Video | Camera | Snapshot} Source */

/** What the user chose last. It has its `source` once that is open. @type {{open: () => Promise<Source>, source?: Source} | undefined} */
let choice;
let request = new AbortController();
let resting;
/** Whether the failure on show is worth another try when the gateway next answers. */
let shouldRetry = false;

/** @type {(name: string, open: () => Promise<Source>) => void} */
function choose(name, open) {
  choice?.source?.close?.();
  choice = { open };
  document.body.dataset.kind = "";
  byId("caption").textContent = name;
  showAllClasses();
  clearFigures();
  say("left-out", "");
  zoomBy(0);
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
    byId("live").disabled = own.source.kind === "camera";
    showControls();
    await own.source.show(signal);
  } catch (error) {
    // The gateway answers, and this request still does not arrive. So the page stops trying, and does not promise to.
    const isBlocked = isRetry && error.code === "unreachable";
    if (!signal.aborted) fail(isBlocked ? failure("proxy_failed", error.message) : error, !isRetry && isPassing(error));
  }
}

/** Ends whatever is under way, and gives the signal for what comes next. */
function restart() {
  clearTimeout(resting);
  shouldRetry = false;
  request.abort();
  request = new AbortController();
  byId("live").disabled = false;
  return request.signal;
}

/** A camera starts only on a press. */
const isCamera = () => choice?.source?.kind === "camera";

/** @type {(error: Error, isWorthRetrying: boolean) => void} */
function fail(error, isWorthRetrying) {
  restart();
  enter("failed", isCamera() && isPassing(error) ? failure("camera_paused", error.message) : error);
  shouldRetry = isWorthRetrying && !isCamera();
}

/** The model, the controls or the figures have changed. A video is run again only if the user says so. */
function followChange({ isAtOnce }) {
  if (!choice || (!isAtOnce && choice.source?.refilter?.()) || isCamera()) return;
  if (choice.source?.hasRun) return choice.source.refilter();
  if (isAtOnce) return show();
  clearTimeout(resting);
  resting = setTimeout(() => show({ keepsOld: true }), REST_MILLISECONDS);
  document.body.classList.add("stale");
}

/** @param {HTMLButtonElement} button */
async function download(button) {
  const { source } = choice;
  const name = source.name.replace(/(?<=.)\.[^.]*$/, "") + (button.dataset.ending ?? source.ending);
  button.ariaBusy = "true";
  byId("download-error").textContent = "";
  warnOfDemo("download-warning");
  try {
    const wanted = source.download(Object.fromEntries(new URLSearchParams(button.dataset.download)));
    const [{ blob, warnings }, hasModelChanged] = await Promise.all([wanted, source.kind === "picture" && refreshModels()]);
    // If the model has just changed, its result comes on screen first.
    if (!hasModelChanged) {
      warnOfDemo("download-warning", warnings);
      save(blob, name);
    }
  } catch (error) {
    byId("download-error").textContent = `${adviceFor(error)} ${error.message}`;
    byId("download-error").dataset.isPassing = isPassing(error);
  }
  button.ariaBusy = "false";
}

function runAgain() {
  choice.source.forgetJob();
  show();
}

function stopCamera() {
  const frame = choice.source?.frame;
  if (frame) return choose(frame.name, async () => new Picture(frame));
  restart();
  choice = undefined;
  document.body.dataset.kind = "";
  enter("empty");
}

/** @param {"line" | "zone"} kind */
async function draw(kind) {
  try {
    startFigure(kind, await choice.source.firstFrame());
  } catch (error) {
    say("drawing-hint", error.message);
  }
}

gateway.addEventListener("change", () => {
  adoptModel();
  offerSamples();
  followChange({ isAtOnce: true });
});
gateway.addEventListener("answer", () => {
  if (byId("download-error").dataset.isPassing === "true") byId("download-error").textContent = "";
  if (shouldRetry) show({ isRetry: true });
});
gateway.addEventListener("unready", () => (shouldRetry = document.body.dataset.state === "failed" && !isCamera() && !choice.source?.hasRun));
gateway.addEventListener("silence", ({ detail: error }) => {
  const { state } = document.body.dataset;
  const isWaiting = state === "working" || isCamera() || document.body.classList.contains("stale");
  if (choice?.source?.hasRun) return;
  if (state === "failed") shouldRetry = !isCamera();
  else if (isWaiting && error.code === "silent") fail(error, true);
});
for (const controls of [filters, figures]) controls.addEventListener("change", () => followChange({ isAtOnce: false }));

const started = keepRefreshing();
onFile(choose);
keepListingCameras();
cameraList.addEventListener("choose", ({ detail: camera }) => {
  choose(camera.name, async () => new Snapshot(camera));
  byId("choose").focus();
});
const earlier = Video.fromEarlierVisit();
if (earlier) choose(earlier.name, async () => earlier);
earlier?.restoreSettings();
byId("live").addEventListener("click", () => choose("Camera", async () => new Camera()));
byId("stop").addEventListener("click", stopCamera);
byId("retry").addEventListener("click", () => show());
byId("cancel").addEventListener("click", () => {
  restart();
  choice.source.cancel();
});
byId("run").addEventListener("click", () => (choice.source.file ? runAgain() : byId("same-video").click()));
byId("same-video").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  if (!file) return;
  choice.source.adoptFile(file);
  runAgain();
});
for (const kind of ["line", "zone"]) byId(`draw-${kind}`).addEventListener("click", () => draw(kind));
for (const button of document.querySelectorAll("[data-download]")) {
  button.addEventListener("click", () => download(button));
}
