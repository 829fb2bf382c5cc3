// The state that the page is in, and what it says about a result.

import { adviceFor } from "./advice.js";
import { byId, say } from "./dom.js";
import { hides } from "./filters.js";
import { chosenModel } from "./models.js";

/** @type {(state: "empty" | "working" | "done" | "cancelled" | "failed", error?: Error) => void} */
export function enter(state, error) {
  document.body.dataset.state = state;
  document.body.classList.remove("stale");
  byId("working").textContent = state === "working" ? "Working…" : "";
  byId("progress").hidden = true;
  say("advice", error ? adviceFor(error) : "");
  say("error", error?.message ?? "");
  byId("download-error").textContent = "";
  warnOfDemo("download-warning");
  if (state !== "done") {
    warnOfDemo("hiding-warning");
    byId("player").pause();
    say("count", "Detections");
    say("hint", "They will be listed here.");
  }
}

const isOfDemo = ({ code }) => code === "demo_model";

/** The paragraph with this id says so if the demo has done the hiding. @type {(id: string, warnings?: {code: string}[]) => void} */
export function warnOfDemo(id, warnings = []) {
  say(id, warnings.some(isOfDemo) ? "Do not publish this. The demo hides only drawn shapes, and leaves people and faces in sight." : "");
}

/** @type {(count: number, noun: string) => void} */
export const showCount = (count, noun) => say("count", ["Nothing found", `1 ${noun}`][count] ?? `${count} ${noun}s`);

/** @param {{count: number, isSample?: boolean, isHidden?: boolean, truncated?: boolean, warnings?: import("./api.js").Warning[]}} result */
export function showHint({ count, isSample, isHidden = hides(), truncated, warnings = [] }) {
  warnOfDemo("hiding-warning", warnings);
  const others = warnings.filter((warning) => !isOfDemo(warning));
  const hints = [
    isHidden && "A model misses things, so check the result before you publish it.",
    ...others.filter(({ code }) => !truncated || code !== "truncated").map(({ message }) => `Warning: ${message}.`),
    chosenModel()?.demo && !isSample && "The demo model knows only drawn shapes. Whatever it finds in a photo is a mistake.",
    truncated && "There are more than the server's max_det; these are the best.",
    count === 0 && "A lower confidence, more classes or tiles may show more.",
  ];
  say("hint", hints.filter(Boolean).join(" "));
}
