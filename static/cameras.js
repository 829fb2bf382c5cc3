// The list of the cameras that the server runs, each with its latest frame and today's counts.

import { asJson, call } from "./api.js";
import { countRows } from "./counts.js";
import { byId, element, showPicture } from "./dom.js";
import { fetchSnapshot } from "./snapshot.js";

const POLL_MILLISECONDS = 2000;
const PATIENCE_MILLISECONDS = 10_000;

/**
 * @typedef {{name: string, state: "connecting" | "live" | "down", fps: number, dropped_fps: number,
 *   counts?: import("./counts.js").Counts, line?: string[], zone?: string[], error?: string,
 *   warnings?: import("./api.js").Warning[]}} ServerCamera
 */

/** It has `choose`, with the camera as its `detail`, when the user wants to draw on one. */
export const cameraList = new EventTarget();
/** @type {Card[]} */
let cards = [];

class Card {
  #state = element("span", { class: "state" });
  #picture = element("img", { hidden: "" });
  #problems = element("p", { class: "notice warning" });
  #counts = element("dl", { class: "counts" });
  #draw = element("button", { disabled: "" }, "Draw lines and zones");

  /** @param {ServerCamera} camera */
  constructor(camera) {
    this.camera = camera;
    this.#picture.alt = `The latest frame of ${camera.name}`;
    this.#draw.addEventListener("click", () => cameraList.dispatchEvent(new CustomEvent("choose", { detail: this.camera })));
    const heading = element("h3", {}, element("span", {}, camera.name), this.#state);
    this.node = element("li", {}, heading, element("div", { class: "snapshot" }, this.#picture), this.#problems, this.#counts, this.#draw);
  }

  /** @param {ServerCamera} camera */
  update(camera) {
    const { state, fps, dropped_fps: dropped, counts, error, warnings = [] } = camera;
    this.camera = camera;
    this.node.dataset.camera = state;
    const rates = [`${fps.toFixed(1)} frames a second`, dropped > 0 && `${dropped.toFixed(1)} dropped`];
    this.#state.textContent = [state, ...(state === "live" ? rates : [])].filter(Boolean).join(" · ");
    this.#problems.textContent = [error, ...warnings.map(({ message }) => message)].filter(Boolean).join("\n");
    this.#counts.replaceChildren(...countRows(counts));
  }

  /** The server draws each snapshot on request, so none is asked for while the card is out of view. */
  async refreshPicture() {
    const { top, bottom } = this.node.getBoundingClientRect();
    if (bottom < 0 || top > innerHeight) return;
    const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
    await showPicture(this.#picture, await fetchSnapshot(this.camera.name, signal), signal);
    [this.#picture.hidden, this.#draw.disabled] = [false, false];
  }
}

/** @param {ServerCamera[]} cameras */
function showList(cameras) {
  const names = (list) => JSON.stringify(list.map(({ name }) => name));
  if (names(cameras) !== names(cards.map(({ camera }) => camera))) {
    for (const picture of byId("camera-list").querySelectorAll("img")) URL.revokeObjectURL(picture.src);
    cards = cameras.map((camera) => new Card(camera));
    byId("camera-list").replaceChildren(...cards.map(({ node }) => node));
  }
  cards.forEach((card, index) => card.update(cameras[index]));
  byId("cameras").hidden = cameras.length === 0;
}

export async function keepListingCameras() {
  if (!document.hidden) {
    // The top of the page says why a gateway does not answer. Its cameras must not look live meanwhile.
    const listed = call("cameras", { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) }).then(asJson);
    showList((await listed.catch(() => ({}))).cameras ?? []);
    // A camera has no snapshot before its first frame.
    await Promise.allSettled(cards.map((card) => card.refreshPicture()));
  }
  setTimeout(keepListingCameras, POLL_MILLISECONDS);
}
