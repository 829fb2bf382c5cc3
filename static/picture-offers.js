// The files that a picture's result can be saved as. Each is asked for with the settings that made the result.

import { asBlob, failure, upload } from "./api.js";
import { colourOf, gatewayColourOf } from "./classes.js";
import { chosenModel, refreshModels } from "./models.js";
import { defaultsFor, hides } from "./settings.js";

export const AS_JSON = { masks: "polygon", overlay: "none", format: "json" };
export const AS_PNG = { format: "png" };
/** The look of the page's own overlay, whatever the server's defaults are. */
const AS_ON_SCREEN = { color_by: "class", boxes: true, labels: true, opacity: 0.45 };

const PICTURES = {
  overlay: { label: "Overlay", ending: "-seg.png" },
  cutout: { label: "Cut-out", ending: "-cutout.png" },
  mask: { label: "Mask ids", ending: "-mask.png", note: "It looks black, because a pixel holds its object's place in the list: 1, 2, 3 and so on." },
  blur: { label: "Blurred", ending: "-blur.png" },
  pixelate: { label: "Pixelated", ending: "-pixelate.png" },
  fill: { label: "Filled", ending: "-fill.png" },
};
const LABELS = [
  { format: "yolo", label: "YOLO labels", ending: ".txt" },
  { format: "coco", label: "COCO", ending: "-coco.json" },
  { format: "geojson", label: "GeoJSON", ending: ".geojson" },
];
const MIRROR_NOTE = "Hiding also looks at the picture in a mirror. These three lack the objects and the pixels that only that look adds.";

/**
 * @param {File} file
 * @param {{settings: import("./settings.js").Settings, report: import("./api.js").Report}} result
 * @param {typeof import("./options.js").options} optionsFor
 * @returns {import("./state.js").Offer[]}
 */
export function pictureOffers(file, { settings, report }, optionsFor) {
  const { model, render } = settings;
  const ask = async (changes, alwaysSent) => {
    const [blob] = await Promise.all([upload("inference", file, optionsFor(settings, changes, alwaysSent)).then(asBlob), refreshModels()]);
    const isReplaced = chosenModel() !== model && chosenModel()?.name === model?.name;
    if (isReplaced) throw failure("", "The model has changed since this result. Press the button again once the new result is shown.");
    return blob;
  };
  const look = render === "overlay" ? AS_ON_SCREEN : {};
  const labelNote = hides(render) && defaultsFor(model, render).margin > 0 ? MIRROR_NOTE : undefined;
  return [
    { note: render === "overlay" ? colourNote(report.detections) : undefined, ...PICTURES[render], isMedia: true, fetch: () => ask({ ...AS_PNG, ...look }) },
    { label: "JSON", ending: "-seg.json", fetch: async () => new Blob([JSON.stringify(report)], { type: "application/json" }) },
    // Without a word on tiles, GeoJSON would tile a map by itself.
    ...LABELS.map(({ format, ...offer }) => ({ ...offer, note: labelNote, fetch: () => ask({ format }, ["tile"]) })),
  ];
}

/** @param {import("./api.js").Detection[]} detections */
function colourNote(detections) {
  const recoloured = detections.filter(({ class_id: id }) => colourOf(id) !== gatewayColourOf(id));
  const names = new Set(recoloured.map((found) => found.class_name));
  return names.size > 0 ? `The file has other colours for ${[...names].join(", ")}, which the page has changed to tell the classes apart.` : undefined;
}
