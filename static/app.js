// Connects the page's buttons to its source.

import { Camera, LastFrame } from "./camera.js";
import { cameraList, keepListingCameras } from "./cameras.js";
import { byId, say } from "./dom.js";
import { draftEvents, finishDrawing, startDrawing } from "./drawing.js";
import { figureEvents, figuresOf, KINDS, setFigures } from "./figures.js";
import { offerSamples, onFile } from "./intake.js";
import { gateway } from "./models.js";
import { settingsEvents } from "./settings.js";
import { Snapshot } from "./snapshot.js";
import { cancel, choose, continueWith, followSettings, run } from "./source.js";
import { isCameraOn, state } from "./state.js";
import { showState } from "./status.js";
import { Video } from "./video.js";

/** Calls `next` once a video that was found after a reload has its file again, and otherwise at once. @param {() => void} next */
function withFile(next) {
  const { source } = state;
  if (source.kind !== "video" || source.file) return next();
  const input = byId("same-video");
  input.onchange = () => {
    const [file] = input.files;
    input.value = "";
    if (!file || state.source !== source) return;
    if (file.size !== source.size) return say("drawing-hint", `That is another file than ${source.name}. For a new video, press Choose a file.`);
    say("drawing-hint", "");
    source.file = file;
    next();
  };
  say("drawing-hint", `A browser forgets its files at a reload, so choose ${source.name} again.`);
  input.click();
}

/** A figure that is still being drawn goes into the run, or holds it back. */
function runVideo() {
  if (!finishDrawing()) return;
  withFile(() => {
    state.source.wantsUpload = true;
    run();
  });
}

/** @param {"line" | "zone"} kind */
async function draw(kind) {
  const { source } = state;
  say("drawing-hint", "Fetching the frame…");
  try {
    await source.showFrame?.();
    if (state.source !== source) return;
    showState();
    startDrawing(kind);
  } catch (error) {
    if (state.source === source) say("drawing-hint", `There is no frame to draw on. ${error.message}`);
  }
}

/** A camera that was stopped or has failed goes on with its figures and counts. */
function startCamera() {
  const { source } = state;
  if (source instanceof Camera) run();
  else if (source instanceof LastFrame) continueWith("Camera", async () => new Camera(source.camera));
  else choose("Camera", async () => new Camera());
}

function stopCamera() {
  const camera = state.source;
  if (camera.frame) continueWith(camera.frame.name, async () => new LastFrame(camera));
  else choose("");
}

gateway.addEventListener("change", offerSamples);
for (const events of [settingsEvents, figureEvents]) events.addEventListener("change", followSettings);
draftEvents.addEventListener("change", showState);
onFile(choose);
keepListingCameras();
cameraList.addEventListener("choose", ({ detail: camera }) => {
  choose(camera.name, async () => new Snapshot(camera.name));
  setFigures(figuresOf(camera));
  byId("choose").focus();
});
byId("live").addEventListener("click", () => (isCameraOn() ? stopCamera() : startCamera()));
byId("retry").addEventListener("click", () => (state.source?.wantsUpload ? runVideo() : run()));
byId("cancel").addEventListener("click", cancel);
byId("run").addEventListener("click", runVideo);
for (const kind of KINDS) byId(`draw-${kind}`).addEventListener("click", () => finishDrawing() && withFile(() => draw(kind)));
// The second click of a double click would repeat an action, or land on a button that the first has brought there.
const isSecondClick = ({ detail, target }) => detail > 1 && target.closest("button:not([data-repeats])");
document.addEventListener("click", (event) => isSecondClick(event) && event.stopPropagation(), { capture: true });

const earlier = Video.remembered();
if (earlier) choose(earlier.name, async () => earlier);
earlier?.restoreSettings();
