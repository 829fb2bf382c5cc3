// The classes in a result: their colours, and the buttons that switch them off.

import { byId, element } from "./dom.js";
import { chosenModel } from "./models.js";
import { changeSettings, currentSettings } from "./settings.js";
import { state } from "./state.js";

/** These stand in where two classes of one picture would have the same colour. */
const SPARE_COLOURS = ["#8b4513", "#00ffff", "#ff00ff", "#808000", "#000080", "#adff2f", "#ffb6c1", "#708090", "#800000", "#008080"];
/** By class id. @type {Map<number, string>} */
const colours = new Map();
/** By class name. @type {Map<string, HTMLButtonElement>} */
const buttons = new Map();

/** The colour in which the gateway draws a class. A model that names no classes lists none. @type {(id: number) => string | undefined} */
export const gatewayColourOf = (id) => chosenModel()?.class_colors[id];

/** A video is painted by the gateway, so there the colours stay its own. @param {number} id */
export function colourOf(id) {
  const own = gatewayColourOf(id) ?? "#2f7bff";
  if (state.source?.kind === "video") return own;
  if (!colours.has(id)) {
    const taken = new Set(colours.values());
    colours.set(id, [own, ...SPARE_COLOURS, ...(chosenModel()?.class_colors ?? [])].find((colour) => !taken.has(colour)) ?? own);
  }
  return colours.get(id);
}

/** A new source or model starts with buttons only for the classes that are off. */
export function resetClasses() {
  colours.clear();
  buttons.clear();
  byId("classes").replaceChildren();
  offerClasses([]);
}

/** Shows a button for each class of these detections, and for each that is off. @param {import("./api.js").Detection[]} detections */
export function offerClasses(detections) {
  const found = detections.map(({ class_name: name, class_id: id }) => ({ name, id }));
  const offered = new Map([...found, ...currentSettings().classesOff].map(({ name, id }) => [name, id]));
  for (const [name, id] of offered) if (!buttons.has(name)) addButton(name, id);
  for (const [name, button] of buttons) button.hidden = !offered.has(name);
}

/** @type {(name: string, id: number) => void} */
function addButton(name, id) {
  const isOn = () => !currentSettings().classesOff.some((off) => off.name === name);
  const button = element("button", { "aria-pressed": isOn(), "--colour": colourOf(id), "data-repeats": "" }, name);
  button.addEventListener("click", () => {
    const others = currentSettings().classesOff.filter((off) => off.name !== name);
    changeSettings({ classesOff: isOn() ? [...others, { name, id }] : others });
    button.setAttribute("aria-pressed", isOn());
  });
  buttons.set(name, button);
  byId("classes").append(button);
}
