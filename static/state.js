// The page's one source, and how far its work has come. source.js changes this state, and status.js shows it.

/**
 * @typedef {{label: string, ending: string, note?: string, isMedia?: boolean, fetch: () => Promise<Blob>}} Offer
 *   A file to download. `ending` follows the stem in its name, and `note` says how it differs from the screen.
 *
 * @typedef {object} Task One run of a source.
 * @property {AbortSignal} signal
 * @property {(text: string, share?: number) => void} wait says what the run waits for, and which share of that is done
 * @property {() => void} show says that the source has put a new result on screen
 *
 * @typedef {object} Source A picture, a video, the browser's camera, or a frame of one of the server's cameras.
 * @property {"picture" | "video" | "camera" | "snapshot"} kind
 * @property {string} name
 * @property {(task: Task) => Promise<void>} run makes a result with the present settings. If it fails, the last result stays
 * @property {{settings: import("./settings.js").Settings}} [result] what is on screen, with the settings that made it
 * @property {boolean} [isOutdated] whether the present settings ask for another result
 * @property {boolean} [mayRetry] whether the page may repeat a failed run without being asked
 * @property {boolean} [hasFrame] whether a frame is on screen even without a result
 * @property {boolean} [takesZones] whether the drawn zones, and the switch for hiding them, go into its requests
 * @property {string} [caption]
 * @property {Offer[]} [offers]
 * @property {import("./counts.js").Counts} [counts]
 * @property {() => Promise<void>} [showFrame] puts a frame to draw on into view
 * @property {() => void} [offerClasses] offers the result's classes again, after a change of model that keeps the result
 * @property {() => void} [close]
 */

export const state = {
  /** What the user chose last. */
  name: "",
  /** This is undefined until the choice has been opened. @type {Source | undefined} */
  source: undefined,
  /** @type {"empty" | "working" | "done" | "cancelled" | "failed"} */
  phase: "empty",
  /** @type {{text: string, share?: number} | undefined} */
  progress: undefined,
  /** @type {(Error & {code?: string}) | undefined} */
  error: undefined,
  /** Whether a failed run is repeated when the gateway next answers. */
  willRetry: false,
};

export const isMoving = () => ["video", "camera"].includes(state.source?.kind);
export const isCameraOn = () => state.source?.kind === "camera" && state.phase !== "failed";
