// The request and its reply, written out: the curl command, the JSON and the timings.

import { apiKey, hasKey, pathOf } from "./api.js";
import { byId, copyOnClick, element } from "./dom.js";

/** The screen never shows the key. Where the variable is not set, the shell stops before anything is sent. */
const KEY_HEADER = '"X-API-Key: ${API_KEY:?}"';

/** @type {import("./api.js").Report | undefined} */
let shownReport;

/** @type {(text: string) => string} */
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @type {(route: string, fileName: string, options: import("./api.js").Options, resultName?: string) => void} */
export function showCommand(route, fileName, options, resultName) {
  // curl has quoting of its own, inside the shell's: a bare `;` or `,` would end the file's name.
  const name = /^\w[\w./-]*$/.test(fileName) ? fileName : `"${fileName.replace(/["\\]/g, "\\$&")}"`;
  const url = new URL(pathOf(route, options), location.href).href;
  // Without --fail, curl would save a refusal under the picture's name.
  const flags = [hasKey() && `-H ${KEY_HEADER}`, `-F ${shellQuoted(`file=@${name}`)}`, shellQuoted(url), resultName && `--fail -o ${resultName}`];
  byId("curl").textContent = ["curl", ...flags].filter(Boolean).join(" ");
  byId("copy").textContent = hasKey() ? "Copy with my key" : "Copy";
}

/** @param {import("./api.js").Report} report */
export function showJson(report) {
  shownReport = report;
  // It can be megabytes long, so it is written out only while it is open.
  if (!byId("reply").open) return;
  // One line for each mask's points, not thousands. A string in JSON holds no raw line break, so none is touched.
  const flatten = (points) => points.replace(/\s/g, "").replace(":", ": ");
  const text = JSON.stringify(report, null, 2).replace(/"polygons": \[\n[\s\d,[\]]*\]/g, flatten);
  byId("json").textContent = text;
}

/** @param {Record<string, number>} timings in milliseconds */
export function showTimings(timings) {
  const total = Object.values(timings).reduce((sum, time) => sum + time, 0);
  const rows = Object.entries(timings).flatMap(([stage, time]) => [
    element("dt", {}, stage),
    element("dd", { "--share": `${(100 * time) / total}%` }, `${time.toFixed(1)} ms`),
  ]);
  byId("timings").replaceChildren(...rows);
}

byId("reply").addEventListener("toggle", () => shownReport && showJson(shownReport));
copyOnClick("copy", "curl", (command) => (hasKey() ? command.replace(KEY_HEADER, () => shellQuoted(`X-API-Key: ${apiKey()}`)) : command));
