// What the page says about a result.

import { byId, say } from "./dom.js";
import { chosenModel } from "./models.js";
import { hides } from "./settings.js";

const isOfDemo = ({ code }) => code === "demo_model";

export function clearFindings() {
  say("count", "Detections");
  say("hint", "They will be listed here.");
  warnOfDemo(false);
  byId("list").replaceChildren();
  byId("player").pause();
}

/** @type {(count: number, noun: string) => void} */
export const showCount = (count, noun) => say("count", ["Nothing found", `1 ${noun}`][count] ?? `${count} ${noun}s`);

/** @param {{count: number, render: string, isSample?: boolean, truncated?: boolean, warnings?: import("./api.js").Warning[]}} result */
export function showHint({ count, render, isSample, truncated, warnings = [] }) {
  warnOfDemo(warnings.some(isOfDemo));
  const others = warnings.filter((warning) => !isOfDemo(warning));
  const hints = [
    hides(render) && "A model misses things, so check the result before you publish it.",
    ...others.filter(({ code }) => !truncated || code !== "truncated").map(({ message }) => `Warning: ${message}.`),
    chosenModel()?.demo && !isSample && "The demo model knows only drawn shapes. Whatever it finds in a photo is a mistake.",
    truncated && "There are more than the server's max_det; these are the best.",
    count === 0 && "A lower confidence, more classes or tiles may show more.",
  ];
  say("hint", hints.filter(Boolean).join(" "));
}

/** The warning stands both under the result and beside its downloads. @param {boolean} hasDemoHidden */
function warnOfDemo(hasDemoHidden) {
  const warning = "Do not publish this. The demo hides only drawn shapes, and leaves people and faces in sight.";
  for (const id of ["hiding-warning", "download-warning"]) say(id, hasDemoHidden ? warning : "");
}
