// The controls beside the picture, which show the settings and change them.

import { byId, say } from "./dom.js";
import { changeSettings, currentSettings, defaultsFor, hides } from "./settings.js";
import { isMoving, state } from "./state.js";

/** The slider's lower end. @type {(settings: import("./settings.js").Settings) => number} */
export const lowestConf = ({ model, render, conf }) => Math.min(0.05, defaultsFor(model, render).conf ?? 1, conf);

/** The slider has hundredths, and a model's default may have more. @type {(conf: number) => string} */
const confText = (conf) => conf.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });

export function showControls() {
  const settings = currentSettings();
  // The camera calls this for each frame, and a write to an open menu would reset what the user is pointing at.
  const set = (id, property, value) => String(byId(id)[property]) !== String(value) && (byId(id)[property] = value);
  set("conf", "min", Math.floor(100 * lowestConf(settings)) / 100);
  set("conf", "value", settings.conf);
  set("render", "value", settings.render);
  set("tile", "checked", settings.tile !== "off");
  set("mute", "checked", settings.mute);
  set("camera-motion", "value", settings.cameraMotion);
  set("hide-zones", "checked", settings.hideZones);
  byId("hide-zones").parentElement.hidden = !hides(settings.render) || !state.source?.takesZones;
  say("server-figures", state.source?.takesZones ? serverFiguresNote(settings) : "");
  say("threshold", confText(settings.conf));
  say("other-thresholds", otherThresholds(settings));
}

/** @param {import("./settings.js").Settings} settings */
function serverFiguresNote({ model, render }) {
  const { line, zone } = defaultsFor(model, render);
  const notes = [
    (line || zone) && "The server has lines or zones of its own, which stay beside those that you draw.",
    zone && hides(render) && "The switch above holds for its zones too.",
  ];
  return notes.filter(Boolean).join(" ");
}

/** Says where the slider's confidence does not hold. @param {import("./settings.js").Settings} settings */
function otherThresholds({ model, render, conf, figures }) {
  const defaults = defaultsFor(model, render);
  const countsWhileHiding = isMoving() && hides(render) && Boolean(figures.length || defaults.line || defaults.zone);
  const countsAsOverlay = countsWhileHiding && conf === defaults.conf && conf !== model.defaults.conf;
  const notes = [
    defaults.class_conf && `These classes keep their own thresholds: ${defaults.class_conf.replaceAll(",", ", ")}.`,
    countsAsOverlay && `Lines and zones count at ${confText(model.defaults.conf)}, as under Overlay, until you move the slider.`,
    countsWhileHiding && "With a line or a zone, only what is counted is listed, although more is hidden.",
  ];
  return notes.filter(Boolean).join(" ");
}

/** A server's own tile size is kept. */
function tileWhenOn() {
  const { model, render } = currentSettings();
  return (defaultsFor(model, render).tile ?? "off").replace("off", "auto");
}

for (const [id, event, changesOf] of [
  ["conf", "input", (control) => ({ conf: control.valueAsNumber })],
  ["tile", "change", (control) => ({ tile: control.checked ? tileWhenOn() : "off" })],
  ["render", "change", (control) => ({ render: control.value })],
  ["hide-zones", "change", (control) => ({ hideZones: control.checked })],
  ["camera-motion", "change", (control) => ({ cameraMotion: control.value })],
  ["mute", "change", (control) => ({ mute: control.checked })],
]) {
  byId(id).addEventListener(event, () => changeSettings(changesOf(byId(id))));
}
