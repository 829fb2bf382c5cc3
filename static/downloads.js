// The buttons that save the result on screen, each with a note if its file differs from the screen.

import { adviceFor, isPassing } from "./advice.js";
import { byId, element, save, say } from "./dom.js";
import { gateway } from "./models.js";
import { state } from "./state.js";

/** @typedef {import("./state.js").Offer} Offer */

/** @type {Offer[]} */
let offered = [];
/** What the buttons and notes say. They are built anew only when that changes, so that they keep the focus. */
let wording = "";
let isErrorPassing = false;

/** `isWithheld` disables the offers of a picture or a video. @type {(offers: Offer[], status: {isOutdated: boolean, isWithheld: boolean}) => void} */
export function showOffers(offers, { isOutdated, isWithheld }) {
  offered = offers;
  const newWording = JSON.stringify([state.name, offers.map(({ label, note }) => [label, note])]);
  if (newWording !== wording) {
    wording = newWording;
    byId("offers").replaceChildren(...rowsOf(offers));
    say("download-error", "");
  }
  byId("offers").querySelectorAll("button").forEach((button, index) => (button.disabled = isWithheld && Boolean(offers[index].isMedia)));
  // A picture's next result is only a moment away, unless its run has failed.
  const staysOutdated = isOutdated && offers.length > 0 && (state.source.kind === "video" || state.phase === "failed");
  const withheld = staysOutdated && isWithheld ? ` The ${state.source.kind} may hold what you now leave out, so it can be saved only after a new run.` : "";
  say("outdated", staysOutdated ? `These files are of the result on screen, which was made with other settings.${withheld}` : "");
}

/** Neighbours with the same note share a row. @param {Offer[]} offers */
function rowsOf(offers) {
  const rows = [];
  offers.forEach(({ label, note }, index) => {
    const button = element("button", {}, label);
    button.addEventListener("click", () => download(offered[index], button));
    if (index === 0 || note !== offers[index - 1].note) rows.push({ note, buttons: [] });
    rows.at(-1).buttons.push(button);
  });
  return rows.map(({ note, buttons }) => element("div", { class: "buttons", role: "group" }, ...buttons, element("p", { class: "note" }, note ?? "")));
}

/** @type {(offer: Offer, button: HTMLButtonElement) => Promise<void>} */
async function download(offer, button) {
  if (button.ariaBusy === "true") return;
  const name = state.source.name.replace(/(?<=.)\.[^.]*$/, "") + offer.ending;
  button.ariaBusy = "true";
  say("download-error", "");
  try {
    save(await offer.fetch(), name);
  } catch (error) {
    isErrorPassing = isPassing(error);
    say("download-error", [`${name} was not saved.`, error.message, adviceFor(error)].filter(Boolean).join(" "));
  }
  button.ariaBusy = "false";
}

gateway.addEventListener("answer", () => {
  if (isErrorPassing && !byId("download-error").hidden) say("download-error", "The last file was not saved. The server is back, so press its button again.");
});
