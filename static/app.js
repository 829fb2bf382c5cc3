// The page's state, and what each action does to it.
//
// A picture is sent once, at the slider's lowest confidence. A box is only ever hidden by a better one, so
// filtering that reply gives what the server would answer at any higher confidence. With tiles it is only close to
// that, because faint pieces take part in joining.

import { hasKey, infer, listModels, useKey } from "./api.js";
import { byId, element, save, say } from "./dom.js";
import { onPicture } from "./intake.js";
import { colourOf, drawScene } from "./scene.js";
import { showCommand, showJson, showTimings } from "./transcript.js";

const POLL_MILLISECONDS = 2000;
/** Browsers show these as the gateway reads them. */
const SHOWN_AS_IS = ["image/jpeg", "image/png", "image/bmp"];

/** @type {import("./api.js").Model[]} */
let models = [];
/** @type {File | undefined} */
let file;
/** @type {{report: import("./api.js").Report, show: Function, hiddenClasses: Set<number>} | undefined} */
let result;
let request = new AbortController();

const chosenModel = () => models.find((model) => model.name === byId("model").value);

/** @type {(state: "working" | "done" | "failed", error?: Error) => void} */
function enter(state, error) {
  document.body.dataset.state = state;
  byId("working").textContent = state === "working" ? "Working…" : "";
  byId("error").textContent = error?.message ?? "";
  byId("download-error").textContent = "";
  if (state !== "done") {
    result = undefined;
    say("count", "Detections");
    say("hint", "They will be listed here.");
  }
}

/** The options for the JSON that the page shows, with `changes`, less those that are the model's defaults. */
function options(changes = {}) {
  const model = models.length > 1 ? byId("model").value : "";
  const own = { model, conf: byId("conf").value, class_conf: "", masks: "polygon", overlay: "none", format: "json" };
  const all = Object.entries({ ...own, tile: chosenTile(), ...chosenClasses(), ...changes });
  return Object.fromEntries(all.filter(([name, value]) => String(value) !== String(chosenModel()?.defaults[name] ?? "")));
}

/** A server's own tile size is kept. */
function chosenTile() {
  const usual = chosenModel()?.defaults.tile ?? "off";
  if (byId("tile").checked) return usual === "off" ? "auto" : usual;
  return chosenModel() ? "off" : "";
}

function chosenClasses() {
  if (!result?.hiddenClasses.size) return {};
  const kept = result.report.detections.filter((found) => !result.hiddenClasses.has(found.class_id));
  const names = new Set(kept.map((found) => (found.class_name.includes(",") ? found.class_id : found.class_name)));
  // An empty list would mean every class.
  return names.size > 0 ? { classes: [...names].join() } : { conf: 1 };
}

async function segment() {
  if (!file) return;
  request.abort();
  const { signal } = (request = new AbortController());
  byId("caption").textContent = file.name;
  enter("working");
  try {
    await started;
    const report = await (await infer(file, options({ conf: byId("conf").min }), signal)).json();
    await showPicture(report.image, signal);
    signal.throwIfAborted();
    const colours = chosenModel()?.class_colors ?? [];
    result = { report, show: drawScene(report, colours), hiddenClasses: new Set() };
    const tiles = report.tiles ? ` · ${report.tiles} tiles` : "";
    byId("caption").textContent = `${file.name} · ${report.image.width} × ${report.image.height}${tiles}`;
    showClasses(colours);
    showTimings(report.timings_ms);
    applyFilters();
    enter("done");
  } catch (error) {
    if (!signal.aborted) enter("failed", error);
  }
}

/** Shows the file itself if the browser sees it as the gateway does, and else the gateway's upright copy. */
async function showPicture({ width, height }, signal) {
  const picture = byId("picture");
  const load = (blob) => {
    signal.throwIfAborted();
    URL.revokeObjectURL(picture.src);
    picture.src = URL.createObjectURL(blob);
    return picture.decode();
  };
  const fits = () => picture.naturalWidth === width && picture.naturalHeight === height;
  if (SHOWN_AS_IS.includes(file.type) && (await load(file).then(fits, () => false))) return;
  await load(await (await infer(file, options({ conf: 1, tile: "off", render: "overlay", format: "jpeg" }), signal)).blob());
}

function showClasses(colours) {
  const names = new Map(result.report.detections.map((found) => [found.class_id, found.class_name]));
  const buttons = [...names].map(([id, name]) => {
    const button = element("button", { "aria-pressed": "true", "data-class": id, "--colour": colourOf(id, colours) }, name);
    button.addEventListener("click", () => {
      const shown = result.hiddenClasses.delete(id);
      if (!shown) result.hiddenClasses.add(id);
      button.setAttribute("aria-pressed", shown);
      applyFilters();
    });
    return button;
  });
  byId("classes").replaceChildren(...buttons);
}

function applyFilters() {
  const conf = byId("conf").valueAsNumber;
  byId("threshold").textContent = conf.toFixed(2);
  if (!result) return;
  const { report, show, hiddenClasses } = result;
  const confident = report.detections.filter((found) => found.confidence > conf);
  const detections = confident.filter((found) => !hiddenClasses.has(found.class_id));
  const truncated = report.truncated && confident.length === report.detections.length;

  show(detections);
  for (const button of byId("classes").children) {
    button.hidden = !confident.some((found) => found.class_id === Number(button.dataset.class));
  }
  say("count", ["Nothing found", "1 detection"][detections.length] ?? `${detections.length} detections`);
  say("hint", hint(detections.length, truncated));
  showCommand(file.name, options());
  if (byId("reply").open) showJson({ ...report, detections, truncated });
}

/** @type {(shown: number, truncated: boolean) => string} */
function hint(shown, truncated) {
  if (result.report.warnings) return `Warning: ${result.report.warnings.map(({ message }) => message).join("; ")}.`;
  if (shown > 0) return truncated ? "There are more than the server's max_det; these are the best." : "";
  if (result.report.detections.length > 0) return "Lower the confidence, or show more classes.";
  return chosenModel()?.demo ? "The demo model knows only drawn shapes." : "The model sees none of its classes here.";
}

/** @param {HTMLButtonElement} button */
async function download(button) {
  const name = file.name.replace(/(?<=.)\.[^.]*$/, "") + button.dataset.ending;
  const changes = Object.fromEntries(new URLSearchParams(button.dataset.download));
  button.ariaBusy = "true";
  byId("download-error").textContent = "";
  try {
    save(await (await infer(file, options(changes))).blob(), name);
  } catch (error) {
    byId("download-error").textContent = error.message;
  }
  button.ariaBusy = "false";
}

async function refreshModels() {
  const wasReady = chosenModel()?.ready;
  try {
    models = await listModels();
  } catch (error) {
    const needsKey = error.status === 401;
    byId("key-form").hidden = !needsKey;
    say("key-label", hasKey() ? "That key was refused; try another" : "This server needs an API key");
    say("unready", needsKey ? "" : error.message);
    return;
  }
  byId("key-form").hidden = true;
  const select = byId("model");
  if (models.map((model) => model.name).join() !== [...select.options].map((option) => option.value).join()) {
    select.replaceChildren(...models.map(({ name }) => element("option", { value: name }, name)));
    adoptDefaults();
  }
  if (!chosenModel()) return say("unready", "This server has no segmentation model.");
  showNotices();
  if (!wasReady && chosenModel().ready && document.body.dataset.state === "failed") segment();
}

function adoptDefaults() {
  const { conf, tile } = chosenModel().defaults;
  byId("tile").checked = tile !== "off";
  byId("conf").min = Math.min(byId("conf").min, conf);
  byId("conf").value = conf;
  applyFilters();
}

function showNotices() {
  const { ready, note, demo } = chosenModel();
  say("unready", ready ? "" : `The model is not ready; this page keeps checking. The reason: ${note}`);
  byId("demo").hidden = !demo;
}

async function keepRefreshing() {
  await refreshModels();
  setTimeout(keepRefreshing, POLL_MILLISECONDS);
}

const started = keepRefreshing();
onPicture(
  (picture) => {
    file = picture;
    segment();
  },
  (error) => enter("failed", error),
);
byId("model").addEventListener("change", () => {
  adoptDefaults();
  showNotices();
  segment();
});
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value.trim());
  refreshModels();
});
byId("retry").addEventListener("click", segment);
byId("tile").addEventListener("change", segment);
byId("conf").addEventListener("input", applyFilters);
byId("reply").addEventListener("toggle", applyFilters);
for (const button of document.querySelectorAll("[data-download]")) {
  button.addEventListener("click", () => download(button));
}
