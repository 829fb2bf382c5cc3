// What the gateway has counted for the camera, as totals and as two tables. Each change of the options starts a new
// session at the gateway, whose counts, times and track ids begin anew. Here they go on from the earlier sessions'.

/** The tables stop growing when they have so many rows together. */
const MAX_ROWS = 100_000;

/**
 * @typedef {import("./figures.js").Counts} Counts
 * @typedef {{id: number, name: string, first: number, last: number, entered: Map<string, number>,
 *   seconds: Map<string, number>}} Track Its maps go by a zone's name: when the present stay began, and how long the earlier ones took.
 */

export class CountHistory {
  /** @type {Counts} */
  counts = { lines: {}, zones: {} };
  #earlierCounts = this.counts;
  #began = performance.now();
  /** The time in seconds, and the frame's number, at which the present session began. */
  #sessionStart = { time: 0, frame: 0 };
  #frames = 0;
  /** @type {Track[]} */
  #tracks = [];
  /** The present session's tracks, by the gateway's ids. @type {Map<number, Track>} */
  #sessionTracks = new Map();
  /** Each is a row of the table. @type {(string | number)[][]} */
  #events = [];

  /** @param {import("./figures.js").Figure[]} figures */
  constructor(figures) {
    this.figures = figures;
  }

  beginSession() {
    this.#earlierCounts = this.counts;
    this.#sessionStart = { time: (performance.now() - this.#began) / 1000, frame: this.#frames };
    this.#sessionTracks.clear();
  }

  /** Takes a frame's line, or a session's last. @param {import("./live.js").Line} line */
  add({ counts, time, detections, events = [] }) {
    if (!counts) return;
    this.counts = sum(this.#earlierCounts, counts);
    if (this.#events.length + this.#tracks.length >= MAX_ROWS) return;
    if (detections) this.#frames++;
    const now = this.#sessionStart.time + time;
    for (const { track_id: id, class_name: name } of detections ?? []) {
      if (id !== null) this.#track(id, name, now).last = now;
    }
    events.forEach((event) => this.#note(event));
  }

  eventsCsv() {
    return csv([["time", "frame", "name", "event", "track", "class", "seconds_inside"], ...this.#events]);
  }

  tracksCsv() {
    const zones = this.figures.filter(({ kind }) => kind === "zone").map(({ name }) => name);
    const secondsIn = ({ seconds, entered, last }, zone) => (seconds.get(zone) ?? 0) + last - (entered.get(zone) ?? last);
    const row = (track) => [track.id, track.name, track.first, track.last, ...zones.map((zone) => secondsIn(track, zone))];
    const header = ["track", "class", "first_time", "last_time", ...zones.map((zone) => `seconds_in_${zone}`)];
    return csv([header, ...this.#tracks.map(row)]);
  }

  /** The track with the gateway's `id`, which begins at `time` if it is new. @type {(id: number, name: string, time: number) => Track} */
  #track(id, name, time) {
    if (!this.#sessionTracks.has(id)) {
      this.#tracks.push({ id: this.#tracks.length + 1, name, first: time, last: time, entered: new Map(), seconds: new Map() });
      this.#sessionTracks.set(id, this.#tracks.at(-1));
    }
    return this.#sessionTracks.get(id);
  }

  /** @param {import("./live.js").CountEvent} reported */
  #note(reported) {
    const { name, event, seconds_inside: seconds } = reported;
    const time = this.#sessionStart.time + reported.time;
    const track = this.#track(reported.track, reported.class, time);
    if (event === "entry") track.entered.set(name, time);
    if (event === "exit") {
      track.entered.delete(name);
      track.seconds.set(name, (track.seconds.get(name) ?? 0) + seconds);
    }
    this.#events.push([time, this.#sessionStart.frame + reported.frame, name, event, track.id, reported.class, seconds ?? ""]);
  }
}

/** Who is inside a zone is as `later` has it. @type {(earlier: Counts, later: Counts) => Counts} */
function sum(earlier, later) {
  const addLines = (one, other) => ({ to_right: one.to_right + other.to_right, to_left: one.to_left + other.to_left });
  const addZones = (one, other) => ({
    entered: one.entered + other.entered,
    inside: other.inside,
    most_at_once: Math.max(one.most_at_once, other.most_at_once),
    mean_seconds: (one.mean_seconds * one.entered + other.mean_seconds * other.entered) / Math.max(1, one.entered + other.entered),
  });
  const added = (kind, add) =>
    Object.fromEntries(Object.entries(later[kind]).map(([name, own]) => [name, Object.hasOwn(earlier[kind], name) ? add(earlier[kind][name], own) : own]));
  return { lines: added("lines", addLines), zones: added("zones", addZones) };
}

/** A name that a spreadsheet would take for a formula gets an apostrophe. @param {(string | number)[][]} rows */
function csv(rows) {
  const cell = (value) => (typeof value === "number" ? Number(value.toFixed(3)) : `"${value.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`);
  return new Blob(rows.map((row) => `${row.map(cell).join()}\n`), { type: "text/csv" });
}
