// The request options that a set of settings stands for.

import { figureOptions } from "./figures.js";
import { hasSeveralModels } from "./models.js";
import { defaultsFor, hides } from "./settings.js";

/**
 * @typedef {import("./api.js").Options} Options
 * @typedef {import("./settings.js").Settings} Settings
 */

const LABEL_FORMATS = ["yolo", "coco", "geojson"];
/** These make the gateway draw a picture or a frame with nothing on it. */
export const UNMARKED = { conf: 1, class_conf: "", tile: "off", render: "overlay", line: "", zone: "", dwell: "" };

/**
 * The options for `settings` with `changes`, less those that the gateway assumes by itself.
 * @param {Settings} settings
 * @param {Options} changes
 * @param {string[]} [alwaysSent] options whose absence the gateway would not take for the default that it lists
 */
export function options({ model, render, conf, tile, classesOff }, changes, alwaysSent = []) {
  if (!model) return { render, ...changes };
  const defaults = defaultsFor(model, render);
  // No confidence exceeds 1. So this names only the classes that are off, where `classes` would name all the others.
  const thresholds = [defaults.class_conf, ...classesOff.map(({ name, id }) => `${name.includes(",") ? id : name}:1`)];
  const controls = { model: hasSeveralModels() ? model.name : "", render, conf, tile, class_conf: thresholds.filter(Boolean).join() };
  const wanted = { ...defaults, ...controls, ...changes };
  // A label file never gets the defaults for hiding by itself, so under a hiding render those are spelled out.
  const assumed = LABEL_FORMATS.includes(wanted.format) ? model.defaults : defaultsFor(model, wanted.render);
  const differs = (name) => String(wanted[name]) !== String(assumed[name] ?? "");
  // A request's conf would replace the thresholds that some classes have.
  const isSent = (name) => differs(name) || alwaysSent.includes(name) || (name === "class_conf" && wanted.class_conf && differs("conf"));
  return Object.fromEntries(Object.entries(wanted).filter(([name]) => isSent(name)));
}

/** As `options`, for a video or the camera. @type {(settings: Settings, changes: Options) => Options} */
export function trackingOptions(settings, changes) {
  const isHiding = hides(settings.render);
  const tracking = { ...withServerFigures(settings), camera_motion: settings.cameraMotion, ...(isHiding && { hide_zones: settings.hideZones }) };
  return options(settings, { ...tracking, ...changes }, isHiding ? ["tile"] : []);
}

/** As `options`, for one frame of the camera. It counts nothing, so it needs the zones only to hide them. @type {typeof options} */
export function frameOptions(settings, changes, alwaysSent) {
  if (!hides(settings.render)) return options(settings, changes, alwaysSent);
  const { zone } = withServerFigures(settings);
  return options(settings, { ...(zone && { zone }), hide_zones: settings.hideZones, ...changes }, alwaysSent);
}

/** A request's lines or zones replace the server's own, so those are sent along. @type {(settings: Settings) => {line?: string[], zone?: string[]}} */
function withServerFigures({ model, render, figures }) {
  const defaults = defaultsFor(model, render);
  const joined = ([kind, drawn]) => [kind, [defaults[kind], ...drawn].filter(Boolean)];
  return Object.fromEntries(Object.entries(figureOptions(figures)).map(joined));
}
