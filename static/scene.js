// The detections, over the picture and in the list beside it.

import { colourOf } from "./classes.js";
import { byId, element } from "./dom.js";
import { fitFrame } from "./sketch.js";
import { bringIntoView } from "./zoom.js";

/**
 * @typedef {import("./api.js").Detection} Detection
 * @typedef {import("./api.js").Size} Size
 * @typedef {{detection: Detection, shape: SVGElement, tag: HTMLElement, row: HTMLElement}} Drawn
 */

/** The best comes first. @type {Drawn[]} */
let drawn = [];

/** Of the mask, or of the box if the model only detects. @type {(detection: Detection) => number} */
const area = ({ mask, box }) => mask?.area ?? Math.round((box.x2 - box.x1) * (box.y2 - box.y1));

/** With any `render` but the overlay, the style shows only what is pointed at. @type {(image: Size, detections: Detection[], render: string) => void} */
export function drawScene(image, detections, render) {
  drawn = detections.map((detection) => draw(detection, image));
  byId("frame").dataset.render = render;
  fitFrame(image);
  // Small masks lie on top, where the pointer can reach them.
  const largestFirst = drawn.toSorted((a, b) => area(b.detection) - area(a.detection));
  byId("shapes").replaceChildren(...largestFirst.map(({ shape }) => shape));
  byId("tags").replaceChildren(...drawn.map(({ tag }) => tag));
  byId("list").replaceChildren(...drawn.map(({ row }) => row));
  drawn[0]?.row.setAttribute("tabindex", 0);
  thinTags();
}

/** A tag that would cover a better one shows only while its detection is pointed at. */
function thinTags() {
  const placed = [];
  const places = drawn.map(({ tag }) => tag.getBoundingClientRect());
  for (const [index, place] of places.entries()) {
    const covers = (other) => place.left < other.right && other.left < place.right && place.top < other.bottom && other.top < place.bottom;
    const isCovering = placed.some(covers);
    drawn[index].tag.classList.toggle("crowded", isCovering);
    if (!isCovering) placed.push(place);
  }
}

/** At most one is highlighted. @param {Drawn | undefined} chosen */
function highlight(chosen) {
  for (const entry of drawn) {
    [entry.shape, entry.tag, entry.row].forEach((node) => node.classList.toggle("active", entry === chosen));
  }
}

/** @type {(detection: Detection, image: Size) => Drawn} */
function draw(detection, image) {
  const { class_name: name, box, mask } = detection;
  const colour = colourOf(detection.class_id);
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
    { tabindex: -1, "--colour": colour },
    element("span", { class: "name" }, name),
    element("span", { class: "area" }, `${area(detection).toLocaleString()} px`),
    element("span", { class: "score" }, score),
  );

  const entry = { detection, shape, tag, row };
  for (const node of [shape, row]) {
    node.addEventListener("pointerenter", () => highlight(entry));
    node.addEventListener("pointerleave", () => highlight());
  }
  const reveal = () => bringIntoView((box.x1 + box.x2) / 2 / image.width, (box.y1 + box.y2) / 2 / image.height);
  row.addEventListener("focus", () => highlight(entry));
  row.addEventListener("click", reveal);
  // An arrow key goes down on one row, and comes up on the row that it has moved to.
  row.addEventListener("keyup", ({ key }) => key !== "Tab" && reveal());
  row.addEventListener("blur", () => highlight());
  shape.addEventListener("click", () => {
    // On a phone the list is far below the picture, so only the list itself scrolls.
    row.focus({ preventScroll: true });
    byId("list").scrollTop = row.offsetTop - byId("list").offsetTop;
  });
  return entry;
}

/** @param {string} colour as #rrggbb */
function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? "#101218" : "#fff";
}

new ResizeObserver(thinTags).observe(byId("frame"));
// The list is one tab stop, and the arrow keys move within it.
byId("list").addEventListener("focusin", ({ target, currentTarget: list }) => {
  for (const row of list.children) row.setAttribute("tabindex", row === target ? 0 : -1);
});
byId("list").addEventListener("keydown", (event) => {
  const { target: row, currentTarget: list } = event;
  const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Home: list.firstChild, End: list.lastChild }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
