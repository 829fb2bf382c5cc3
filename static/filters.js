// The controls beside the picture, and the request options that they stand for.
// A control follows the model's default until the user has touched it. Hiding has defaults of its own, and what the
// user has set for looking at a picture does not weaken them. What the user has set for hiding holds only while it is in view.

import { byId, element, say } from "./dom.js";
import { chosenModel, hasSeveralModels } from "./models.js";
import { colourOf, forgetColours } from "./scene.js";

const LOWEST_CONF = 0.05;

/** It has `change` whenever the user changes a control. */
export const filters = new EventTarget();
/** @type {Record<"viewing" | "hiding", {conf?: number, isTiled?: boolean}>} */
const touched = { viewing: {}, hiding: {} };
/** @type {string | undefined} */
let chosenRender;
/** The options for videos and the camera that the user has set. @type {{hide_zones?: boolean, mute?: boolean, camera_motion?: string}} */
const switched = {};
/** By name, so that a choice carries over to another model. @type {Set<string>} */
const hiddenClasses = new Set();
/** The id of each class that this model has found in this picture. @type {Map<string, number>} */
const seenClasses = new Map();

export const render = () => chosenRender ?? chosenModel()?.defaults.render ?? "overlay";
/** @type {(name?: string) => boolean} */
export const hides = (name = render()) => ["blur", "pixelate", "fill"].includes(name);
const isMoving = () => ["video", "camera"].includes(document.body.dataset.kind);
const defaults = (isHiding = hides()) => chosenModel()?.[isHiding ? "hiding_defaults" : "defaults"] ?? {};
export const conf = (isHiding = hides()) => own(isHiding).conf ?? defaults(isHiding).conf ?? 0.25;
const hidesZones = () => hides() && (switched.hide_zones ?? defaults().hide_zones ?? true);
export const isMuted = () => switched.mute ?? defaults().mute ?? false;
export const lowestConf = () => Math.min(LOWEST_CONF, defaults().conf ?? 1, conf());
/** The options for the chosen render as a picture. JPEG keeps neither transparency nor ids. */
export const asRender = () => ({ render: render(), format: ["cutout", "mask"].includes(render()) ? "png" : "jpeg" });
/** @type {(name: string) => boolean} */
export const isHidden = (name) => hiddenClasses.has(name);

/** What the user has set. A download that hides, while the screen does not, hides at least what the screen lists. @param {boolean} isHiding */
function own(isHiding = hides()) {
  if (!isHiding) return touched.viewing;
  if (hides()) return touched.hiding;
  return { conf: Math.min(conf(false), defaults(true).conf ?? 1), isTiled: tile(false) !== "off" || undefined };
}

/** The switches that the user has set, and that bear on a video. @param {boolean} hasZones */
export function switchOptions(hasZones) {
  const { hide_zones: hideZones, ...others } = switched;
  return { ...others, ...(hideZones !== undefined && hasZones && hides() && { hide_zones: hideZones }) };
}

/** All that the user has set, as JSON can hold it. */
export const savedControls = () => ({ touched, switched, render: chosenRender, hiddenClasses: [...hiddenClasses] });

/** @param {ReturnType<typeof savedControls>} saved */
export function restoreControls(saved) {
  Object.assign(touched, saved.touched);
  Object.assign(switched, saved.switched);
  chosenRender = saved.render;
  saved.hiddenClasses.forEach((name) => hiddenClasses.add(name));
  adoptModel();
}

/** A server's own tile size is kept. Hiding tiles only a still picture unasked. */
export function tile(isHiding = hides()) {
  const usual = defaults(isHiding && !isMoving()).tile ?? "off";
  const { isTiled } = own(isHiding);
  if (isTiled === undefined) return usual;
  return isTiled ? usual.replace("off", "auto") : "off";
}

/**
 * The options that the controls stand for, with `changes`, less those that are the model's defaults.
 * @param {import("./api.js").Options} changes
 */
export function options(changes) {
  const isHiding = hides(changes.render) && !["yolo", "coco", "geojson"].includes(changes.format);
  const usual = defaults(isHiding);
  const model = hasSeveralModels() ? byId("model").value : "";
  const controls = chosenModel() ? { model, conf: conf(isHiding), tile: tile(isHiding), ...chosenClasses() } : {};
  // A server that hides by default would answer a request without a render with its defaults for hiding.
  const shown = isHiding ? { render: render() } : hides(usual.render ?? "overlay") && { render: "overlay" };
  const all = { ...controls, ...shown, ...changes };
  const isNeeded = ([name, value]) => String(value) !== String(usual[name] ?? "") || (name === "tile" && isHiding && isMoving());
  const sent = Object.fromEntries(Object.entries(all).filter(isNeeded));
  // A request's conf would replace the thresholds that some classes have.
  return "conf" in sent && usual.class_conf && !("class_conf" in all) ? { ...sent, class_conf: usual.class_conf } : sent;
}

/** The list holds for any picture, unless the model names no classes. */
function chosenClasses() {
  const names = chosenModel().class_names;
  const served = defaults().classes?.toLowerCase().replace(/ *, */g, ",");
  const isServed = ([name, id]) => !served || seenClasses.has(name) || [name.toLowerCase(), id].some((text) => `,${served},`.includes(`,${text},`));
  const classes = names.length === 0 ? [...seenClasses] : names.map((name, id) => [name, id]).filter(isServed);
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
  forgetColours();
  byId("classes").replaceChildren();
  chosenModel()?.class_names.forEach((name, id) => isHidden(name) && addClass(name, id));
  showControls();
}

export function showControls() {
  byId("conf").min = Math.floor(100 * lowestConf()) / 100;
  byId("conf").value = conf();
  // The slider has hundredths, and a model's default may have more.
  byId("threshold").textContent = conf().toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
  byId("tile").checked = tile() !== "off";
  byId("render").value = render();
  byId("mute").checked = isMuted();
  byId("camera-motion").value = switched.camera_motion ?? defaults().camera_motion ?? "shake";
  byId("hide-zones").checked = hidesZones();
  byId("hide-zones").parentElement.hidden = !hides();
  const thresholds = defaults().class_conf?.replaceAll(",", ", ");
  say("own-thresholds", thresholds ? `These classes keep their own thresholds: ${thresholds}` : "");
}

for (const [id, event, note] of [
  ["conf", "input", (control) => (own().conf = control.valueAsNumber)],
  ["tile", "change", (control) => (own().isTiled = control.checked)],
  ["render", "change", (control) => (chosenRender = control.value)],
  ["hide-zones", "change", (control) => (switched.hide_zones = control.checked)],
  ["camera-motion", "change", (control) => (switched.camera_motion = control.value)],
  ["mute", "change", (control) => (switched.mute = control.checked)],
]) {
  byId(id).addEventListener(event, () => {
    note(byId(id));
    showControls();
    filters.dispatchEvent(new Event("change"));
  });
}
