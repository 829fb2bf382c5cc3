// What happens to the page's source: it is chosen, run, run again after a change or a failure, and cancelled.

import { isPassing } from "./advice.js";
import { failure } from "./api.js";
import { resetClasses } from "./classes.js";
import { say } from "./dom.js";
import { stopDrawing } from "./drawing.js";
import { setFigures } from "./figures.js";
import { clearFindings } from "./findings.js";
import { firstAnswer, gateway } from "./models.js";
import { fitClassesToModel, switchAllClassesOn } from "./settings.js";
import { state } from "./state.js";
import { showState } from "./status.js";
import { zoomBy } from "./zoom.js";

/** A slider that is being dragged asks only once it has rested for this long. */
const REST_MILLISECONDS = 250;

/** Opens what the user chose last. That may fail, and may be tried again. @type {(() => Promise<import("./state.js").Source>) | undefined} */
let open;
let running = new AbortController();
let resting;

/** Starts afresh, with all classes on and no figures. Without `opener`, the page is left empty. @type {(name: string, opener?: typeof open) => void} */
export function choose(name, opener) {
  switchAllClassesOn();
  setFigures([]);
  continueWith(name, opener);
}

/** Replaces the source, and keeps all settings. @type {(name: string, opener?: typeof open) => void} */
export function continueWith(name, opener) {
  state.source?.close?.();
  Object.assign(state, { name, source: undefined });
  open = opener;
  stopDrawing();
  resetClasses();
  clearFindings();
  say("left-out", "");
  zoomBy(0);
  if (open) run();
  else halt("empty");
}

/** `isRetry` is for a try that the user did not ask for. */
export async function run({ isRetry = false } = {}) {
  const signal = halt("working");
  const unlessEnded = (phase, details) => signal.aborted || enter(phase, details);
  try {
    await firstAnswer;
    signal.throwIfAborted();
    const source = state.source ?? (await open());
    signal.throwIfAborted();
    state.source = source;
    showState();
    await source.run({ signal, wait: (text, share) => unlessEnded("working", { progress: { text, share } }), show: () => unlessEnded("done") });
  } catch (error) {
    // The gateway answers, and this request still does not arrive. So the page stops trying, and does not promise to.
    const isBlocked = isRetry && error.code === "unreachable";
    if (!signal.aborted) fail(isBlocked ? failure("proxy_failed", error.message) : error, !isRetry && isPassing(error));
  }
}

export function cancel() {
  state.source.cancel();
  halt("cancelled");
}

/** Only a picture is run again by a change. A video waits until the user says so, and the camera takes it up with its next frame. */
export function followSettings() {
  if (state.source?.kind === "video") return followVideo();
  if (state.source?.kind !== "picture") return showState();
  if (state.source.refilter()) return void halt("done");
  halt("working");
  resting = setTimeout(run, REST_MILLISECONDS);
}

/** Back at the settings of the result on screen, a run that has failed or was cancelled is no longer wanted. */
function followVideo() {
  if (state.source.isOutdated || !["failed", "cancelled"].includes(state.phase)) return showState();
  state.source.cancel();
  halt("done");
}

/** @type {(phase: typeof state.phase, details?: Partial<typeof state>) => void} */
function enter(phase, details) {
  Object.assign(state, { phase, progress: undefined, error: undefined, willRetry: false }, details);
  showState();
}

/** Ends whatever is under way, enters `phase`, and gives the signal for what comes next. @type {(...entry: Parameters<typeof enter>) => AbortSignal} */
function halt(phase, details) {
  clearTimeout(resting);
  running.abort();
  running = new AbortController();
  enter(phase, details);
  return running.signal;
}

const mayRetry = () => state.source?.mayRetry ?? true;

/** @type {(error: Error, isWorthRetrying: boolean) => void} */
function fail(error, isWorthRetrying) {
  const isCameraPaused = state.source?.kind === "camera" && isPassing(error);
  halt("failed", { error: isCameraPaused ? failure("camera_paused", error.message) : error, willRetry: isWorthRetrying && mayRetry() });
}

/** A failure during an outage may have been the outage's, whatever it said. */
function retryAfterOutage() {
  if (state.phase === "failed") enter("failed", { error: state.error, willRetry: mayRetry() });
}

gateway.addEventListener("change", () => {
  fitClassesToModel();
  resetClasses();
  state.source?.offerClasses?.();
  if (state.source?.kind === "picture" || (state.phase === "failed" && mayRetry())) run();
  else followSettings();
});
gateway.addEventListener("answer", () => state.willRetry && run({ isRetry: true }));
gateway.addEventListener("unready", retryAfterOutage);
gateway.addEventListener("silence", ({ detail: error }) => {
  const kind = state.source?.kind;
  // A video's job goes on through an outage.
  const needsAnswer = (state.phase === "working" && kind !== "video") || (state.phase === "done" && kind === "camera");
  if (needsAnswer && error.code === "silent") fail(error, true);
  else retryAfterOutage();
});
