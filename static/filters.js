// The controls beside the picture, and the request options that they stand for.
// A control follows the model's default until the user has touched it.

import { byId, element, say } from "./dom.js";
import { chosenModel, hasSeveralModels } from "./models.js";
import { colourOf } from "./scene.js";

const LOWEST_CONF = 0.05;

/** It has `change` whenever the user changes a control. */
export const filters = new EventTarget();
/** @type {{conf?: number, isTiled?: boolean, render?: string}} */
const touched = {};
/** By name, so that a choice carries over to another model. @type {Set<string>} */
const hiddenClasses = new Set();
/** The id of each class that this model has found in this picture. @type {Map<string, number>} */
const seenClasses = new Map();

const defaults = () => chosenModel()?.defaults ?? {};
export const conf = () => touched.conf ?? defaults().conf ?? 0.25;
export const lowestConf = () => Math.min(LOWEST_CONF, defaults().conf ?? 1, conf());
export const render = () => touched.render ?? defaults().render ?? "overlay";
/** The options for the chosen render as a picture. JPEG keeps neither transparency nor ids. */
export const asRender = () => ({ render: render(), format: ["cutout", "mask"].includes(render()) ? "png" : "jpeg" });
/** @type {(name: string) => boolean} */
export const isHidden = (name) => hiddenClasses.has(name);

/** A server's own tile size is kept. */
export function tile() {
  const usual = defaults().tile ?? "off";
  if (touched.isTiled === undefined) return usual;
  return touched.isTiled ? usual.replace("off", "auto") : "off";
}

/**
 * The options that the controls stand for, with `changes`, less those that are the model's defaults.
 * @param {import("./api.js").Options} changes
 * @param {boolean} areAllSeen whether no class but those seen so far can occur, which makes for a shorter list
 */
export function options(changes, areAllSeen = false) {
  const model = hasSeveralModels() ? byId("model").value : "";
  const own = chosenModel() ? { model, conf: conf(), tile: tile(), ...chosenClasses(areAllSeen) } : {};
  const all = Object.entries({ ...own, ...changes });
  return Object.fromEntries(all.filter(([name, value]) => String(value) !== String(defaults()[name] ?? "")));
}

/** @param {boolean} areAllSeen */
function chosenClasses(areAllSeen) {
  const names = chosenModel().class_names;
  const useSeen = areAllSeen || names.length === 0 || defaults().classes;
  const classes = useSeen ? [...seenClasses] : names.map((name, id) => [name, id]);
  const kept = classes.filter(([name]) => !hiddenClasses.has(name));
  if (kept.length === classes.length) return {};
  // An empty list would mean every class.
  if (kept.length === 0) return { conf: 1, class_conf: "" };
  return { classes: kept.map(([name, id]) => (name.includes(",") ? id : name)).join() };
}

/** Shows a button for each class of these detections, and for each that is off. @param {import("./api.js").Detection[]} detections */
export function offerClasses(detections) {
  noteClasses(detections);
  const present = new Set(detections.map((found) => found.class_name));
  for (const button of byId("classes").children) {
    button.hidden = !present.has(button.textContent) && !isHidden(button.textContent);
  }
}

/** @param {import("./api.js").Detection[]} detections */
export function noteClasses(detections) {
  detections.forEach((found) => addClass(found.class_name, found.class_id));
}

/** @type {(name: string, id: number) => void} */
function addClass(name, id) {
  if (seenClasses.has(name)) return;
  seenClasses.set(name, id);
  const button = element("button", { "aria-pressed": !isHidden(name), "--colour": colourOf(id) }, name);
  button.addEventListener("click", () => {
    if (!hiddenClasses.delete(name)) hiddenClasses.add(name);
    button.setAttribute("aria-pressed", !isHidden(name));
    filters.dispatchEvent(new Event("change"));
  });
  byId("classes").append(button);
}

/** A new picture starts with all classes on. */
export function showAllClasses() {
  hiddenClasses.clear();
  adoptModel();
}

export function adoptModel() {
  seenClasses.clear();
  byId("classes").replaceChildren();
  chosenModel()?.class_names.forEach((name, id) => isHidden(name) && addClass(name, id));
  byId("conf").min = Math.floor(100 * lowestConf()) / 100;
  byId("conf").value = conf();
  byId("tile").checked = tile() !== "off";
  byId("render").value = render();
  const own = defaults().class_conf?.replaceAll(",", ", ");
  say("own-thresholds", own ? `These classes keep their own thresholds: ${own}` : "");
  showConf();
}

/** The slider has hundredths, and a model's default may have more. */
function showConf() {
  byId("threshold").textContent = conf().toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
}

for (const [id, event, read] of [
  ["conf", "input", (control) => ({ conf: control.valueAsNumber })],
  ["tile", "change", (control) => ({ isTiled: control.checked })],
  ["render", "change", (control) => ({ render: control.value })],
]) {
  byId(id).addEventListener(event, () => {
    Object.assign(touched, read(byId(id)));
    showConf();
    filters.dispatchEvent(new Event("change"));
  });
}
