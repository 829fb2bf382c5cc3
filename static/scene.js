// The detections, over the picture and in the list beside it.

import { byId, element } from "./dom.js";

/**
 * @typedef {import("./api.js").Detection} Detection
 * @typedef {import("./api.js").Size} Size
 */

/** A model that names no classes lists no colours either. @type {(id: number, colours: string[]) => string} */
export const colourOf = (id, colours) => colours[id] ?? "#2f7bff";

/** Of the mask, or of the box if the model only detects. @type {(detection: Detection) => number} */
const area = ({ mask, box }) => mask?.area ?? Math.round((box.x2 - box.x1) * (box.y2 - box.y1));

/**
 * Draws every detection, and returns a function that shows only some of them.
 * @param {import("./api.js").Report} report
 * @param {string[]} colours by class id
 * @returns {(shown: Detection[]) => void}
 */
export function drawScene({ image, detections }, colours) {
  const drawn = detections.map((detection) => draw(detection, image, colourOf(detection.class_id, colours)));
  byId("frame").style.setProperty("--aspect", image.width / image.height);
  byId("shapes").setAttribute("viewBox", `0 0 ${image.width} ${image.height}`);
  // Small masks lie on top, where the pointer can reach them; so do the best detections' tags.
  const largestFirst = drawn.toSorted((a, b) => area(b.detection) - area(a.detection));

  return (shown) => {
    const wanted = new Set(shown);
    const nodes = (entries, part) => entries.filter((entry) => wanted.has(entry.detection)).map((entry) => entry[part]);
    byId("shapes").replaceChildren(...nodes(largestFirst, "shape"));
    byId("tags").replaceChildren(...nodes(drawn, "tag").reverse());
    byId("list").replaceChildren(...nodes(drawn, "row"));
  };
}

/** @param {Detection} detection @param {Size} image @param {string} colour */
function draw(detection, image, colour) {
  const { class_name: name, box, mask } = detection;
  const score = detection.confidence.toFixed(2);
  const percent = (length, whole) => `${(100 * length) / whole}%`;

  const shape = element(
    "g",
    { "--colour": colour },
    element("path", { d: (mask?.polygons ?? []).flat().map((ring) => `M${ring.join(" ")}Z`).join("") }),
    element("rect", { x: box.x1, y: box.y1, width: box.x2 - box.x1, height: box.y2 - box.y1 }),
  );
  const tag = element(
    "span",
    {
      class: box.x1 > 0.75 * image.width ? "tag from-right" : "tag",
      "--colour": colour,
      "--ink": inkOn(colour),
      "--top": percent(box.y1, image.height),
      "--left": percent(box.x1, image.width),
      "--right": percent(image.width - box.x2, image.width),
    },
    `${name} ${score}`,
  );
  const row = element(
    "li",
    { tabindex: 0, "--colour": colour },
    element("span", { class: "name" }, name),
    element("span", { class: "area" }, `${area(detection).toLocaleString()} px`),
    element("span", { class: "score" }, score),
  );

  const highlight = (on) => () => [shape, tag, row].forEach((node) => node.classList.toggle("active", on));
  for (const node of [shape, row]) {
    node.addEventListener("pointerenter", highlight(true));
    node.addEventListener("pointerleave", highlight(false));
  }
  row.addEventListener("focus", highlight(true));
  row.addEventListener("blur", highlight(false));
  shape.addEventListener("click", () => row.focus());
  return { detection, shape, tag, row };
}

/** @param {string} colour as #rrggbb */
function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? "#101218" : "#fff";
}
