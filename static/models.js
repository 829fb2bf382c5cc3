// What the gateway serves. It is asked again and again, because it may be restarted, or a model replaced.

import { adviceFor } from "./advice.js";
import { asJson, call, hasKey, useKey } from "./api.js";
import { byId, element, say } from "./dom.js";

const POLL_MILLISECONDS = 2000;
/** The list never waits for a model, so a gateway that takes this long over it is hung. */
const PATIENCE_MILLISECONDS = 10_000;

/** @type {import("./api.js").Model[]} */
let models = [];
/** The largest picture and video, in bytes. */
export const limits = { picture: Infinity, video: Infinity };
/** It has `change` when results could now differ, and else for each list `answer` or `unready`, or `silence` with its error. */
export const gateway = new EventTarget();
let known = "";
/** The name of the model to choose from the next list. @type {string | undefined} */
let preferred;
/** @type {import("./api.js").Model | undefined} */
let chosen;

/** This is the same object from one `change` to the next. */
export const chosenModel = () => chosen;
/** Chooses a model before the first list has come. @type {(name?: string) => void} */
export const chooseModel = (name) => void (preferred = name);
export const hasSeveralModels = () => models.length > 1;

export async function refreshModels() {
  try {
    const list = await asJson(await call("models", { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) }));
    models = list.models;
    Object.assign(limits, list.limits);
  } catch (error) {
    const needsKey = error.code === "unauthorized";
    byId("key-form").hidden = !needsKey;
    say("key-label", hasKey() ? "That key was refused; try another" : "This server needs an API key");
    say("unready", needsKey ? "" : error.message || adviceFor(error));
    gateway.dispatchEvent(new CustomEvent("silence", { detail: error }));
    return;
  }
  byId("key-form").hidden = true;
  const select = byId("model");
  if (models.map((model) => model.name).join() !== [...select.options].map((option) => option.value).join()) {
    const name = select.value || preferred;
    select.replaceChildren(...models.map((model) => element("option", { value: model.name }, model.name)));
    if (models.some((model) => model.name === name)) select.value = name;
  }
  if (!adoptChoice()) gateway.dispatchEvent(new Event(selectedModel()?.ready ? "answer" : "unready"));
}

const selectedModel = () => models.find((model) => model.name === byId("model").value);

/** Gives whether the chosen model has changed. */
function adoptChoice() {
  const model = selectedModel();
  const unready = model ? `The model is not ready; this page keeps checking. The reason: ${model.note}` : "This server has no segmentation model.";
  say("unready", model?.ready ? "" : unready);
  byId("demo").hidden = !model?.demo;
  // A backend that goes away changes no result that it has given, and nor does the note on a file that is refused.
  const now = JSON.stringify([{ ...model, note: null }, limits]);
  if (now === known || (known && !model?.ready && model?.name === chosen?.name)) return false;
  [known, chosen] = [now, model];
  gateway.dispatchEvent(new Event("change"));
  return true;
}

async function keepRefreshing() {
  await refreshModels();
  setTimeout(keepRefreshing, POLL_MILLISECONDS);
}

/** It resolves once the first list has come, or has failed to. */
export const firstAnswer = keepRefreshing();

byId("model").addEventListener("change", adoptChoice);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value.trim());
  refreshModels();
});
