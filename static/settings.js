// The page's one set of settings. The controls show all of it, and a result keeps a copy of what it was made with.

import { drawnFigures, setFigures } from "./figures.js";
import { chooseModel, chosenModel } from "./models.js";
import { isMoving } from "./state.js";

/**
 * @typedef {{name: string, id: number}} ModelClass
 * @typedef {{render: string, conf: number, tile: string, classesOff: ModelClass[], mute: boolean, hideZones: boolean,
 *   cameraMotion: string}} Choices
 * @typedef {Choices & {model?: import("./api.js").Model, figures: import("./figures.js").Figure[]}} Settings
 */

/** It has `change` whenever the user changes a control. */
export const settingsEvents = new EventTarget();
/** What the user has set. The rest follows the model's defaults. @type {Partial<Choices>} */
let chosen = {};

/** @type {(render: string) => boolean} */
export const hides = (render) => ["blur", "pixelate", "fill"].includes(render);

/** @type {(model: import("./api.js").Model | undefined, render: string) => import("./api.js").Options} */
export const defaultsFor = (model, render) => model?.[hides(render) ? "hiding_defaults" : "defaults"] ?? {};

/** @returns {Settings} */
export function currentSettings() {
  const model = chosenModel();
  const render = chosen.render ?? model?.defaults.render ?? "overlay";
  const defaults = defaultsFor(model, render);
  return {
    model,
    render,
    conf: chosen.conf ?? defaults.conf ?? 0.25,
    // Unless it is asked to, hiding tiles only a still picture.
    tile: chosen.tile ?? (isMoving() ? model?.defaults : defaults)?.tile ?? "off",
    classesOff: chosen.classesOff ?? [],
    mute: chosen.mute ?? defaults.mute ?? false,
    hideZones: chosen.hideZones ?? defaults.hide_zones ?? true,
    cameraMotion: chosen.cameraMotion ?? defaults.camera_motion ?? "shake",
    figures: drawnFigures(),
  };
}

/** @param {Partial<Choices>} changes */
export function changeSettings(changes) {
  // A confidence for looking must not weaken the hiding, so between the two the search starts from its defaults again.
  const isOtherJob = changes.render !== undefined && hides(changes.render) !== hides(currentSettings().render);
  chosen = { ...chosen, ...(isOtherJob && { conf: undefined, tile: undefined }), ...changes };
  settingsEvents.dispatchEvent(new Event("change"));
}

export function switchAllClassesOn() {
  chosen.classesOff = [];
}

/** A class stays off under another model that has a class or a group of the same name. */
export function fitClassesToModel() {
  const { class_names: names = [], defaults } = chosenModel() ?? {};
  const isGroup = (name) => `,${defaults.group}`.includes(`,${name}=`);
  const fitted = ({ name, id }) => {
    if (names.includes(name)) return [{ name, id: names.indexOf(name) }];
    return names.length === 0 || isGroup(name) ? [{ name, id }] : [];
  };
  chosen.classesOff = chosen.classesOff?.flatMap(fitted);
}

/** The present settings as they outlast a reload. A video's default for tiles is left out, or it would hold for the next picture too. */
export function storableSettings() {
  const { model, ...others } = currentSettings();
  return { ...others, tile: chosen.tile, modelName: model?.name };
}

/** @param {ReturnType<typeof storableSettings>} stored */
export function restoreSettings({ modelName, figures, ...choices }) {
  chosen = choices;
  setFigures(figures);
  chooseModel(modelName);
}
