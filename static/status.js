// Shows the state. Whatever depends on both the source and the settings is decided here, anew after each change of either.

import { adviceFor, isPassing } from "./advice.js";
import { showControls } from "./controls.js";
import { showCounts } from "./counts.js";
import { byId, say } from "./dom.js";
import { showOffers } from "./downloads.js";
import { isZoneBegun } from "./drawing.js";
import { currentSettings, hides } from "./settings.js";
import { isCameraOn, state } from "./state.js";

export function showState() {
  const { source, phase } = state;
  const { kind = "", result, offers = [] } = source ?? {};
  const settings = currentSettings();
  // A zone that is still being drawn is in view already, and so looks as if the video hid it.
  const lacksDraft = kind === "video" && hides(settings.render) && settings.hideZones && isZoneBegun();
  const isOutdated = lacksDraft || Boolean(source?.isOutdated);
  Object.assign(document.body.dataset, { state: phase, kind });
  const flags = { "has-result": result, "has-frame": result || source?.hasFrame, "has-offers": offers.length, outdated: isOutdated };
  for (const [name, isSet] of Object.entries(flags)) document.body.classList.toggle(name, Boolean(isSet));

  byId("caption").textContent = source?.caption ?? state.name;
  say("live", isCameraOn() ? "Stop the camera" : "Live camera");
  // A camera's frame that is not hidden goes from the screen as soon as the user chooses to hide.
  byId("frame").classList.toggle("veiled", kind === "camera" && hides(settings.render) && !hides(result?.settings.render));
  byId("again").hidden = kind !== "video" || phase === "failed" || !(source.needsRun || lacksDraft);
  say("run", source?.file ? "Run it" : "Choose it again and run it");
  showProgress();
  showFailure();
  showControls();
  showCounts(source?.counts);
  // A result of other settings may show, or let be heard, what the controls now say is left out.
  showOffers(offers, { isOutdated, isWithheld: isOutdated && (hides(settings.render) || (kind === "video" && settings.mute)) });
}

function showProgress() {
  const { text = "Working…", share } = state.progress ?? {};
  say("working", state.phase === "working" ? text : "");
  Object.assign(byId("progress"), { hidden: share === undefined, value: share ?? 0 });
}

function showFailure() {
  const { error, willRetry, source } = state;
  const sentences = [
    adviceFor(error),
    willRetry && isPassing(error) && "This page tries again as soon as it can.",
    source?.result && source.isOutdated && "The result above is that of the earlier settings.",
  ];
  say("advice", error ? sentences.filter(Boolean).join(" ") : "");
  say("error", error?.message ?? "");
}
