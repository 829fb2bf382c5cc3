// What the gateway has counted for the camera, as totals and as two tables. Each change of the options starts a new
// session at the gateway, whose counts, times and track ids begin anew. Here they go on from the earlier sessions'.

/** The tables stop growing when they have so many rows together. */
const MAX_ROWS = 100_000;

/**
 * @typedef {import("./counts.js").Counts} Counts
 * @typedef {{time: number, frame: number}} Moment
 * @typedef {{id: number, name: string, first: number, last: number, lastFrame: number, entered: Map<string, number>,
 *   seconds: Map<string, number>}} Track Its maps go by a zone's name: when the present stay began, and how long the earlier ones took.
 */

export class CountHistory {
  /** The totals of the lines and zones that count now. @type {Counts | undefined} */
  counts;
  /** The totals of every figure that has counted, by `#keyOf`. A figure that is removed and brought back goes on from there. */
  #totals = new Map();
  #totalsBeforeSession = new Map();
  /** @type {import("./figures.js").Figure[]} */
  #figures = [];
  /** The name of every zone that has counted. @type {Set<string>} */
  #zones = new Set();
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

  get hasCounted() {
    return this.#totals.size > 0;
  }

  get #isFull() {
    return this.#events.length + this.#tracks.length >= MAX_ROWS;
  }

  /** @param {import("./figures.js").Figure[]} figures */
  beginSession(figures) {
    this.#figures = figures;
    this.#totalsBeforeSession = new Map(this.#totals);
    this.#sessionStart = { time: (performance.now() - this.#began) / 1000, frame: this.#frames };
    this.#sessionTracks.clear();
  }

  /** A session that is cut off has no last line, so its open stays end here, where each track was last seen. */
  endSession() {
    for (const zone of Object.values(this.counts?.zones ?? {})) delete zone.inside;
    if (this.#isFull) return;
    for (const track of this.#sessionTracks.values()) {
      for (const [name, since] of track.entered) {
        this.#record(track, { time: track.last, frame: track.lastFrame, name, event: "exit", class: track.name, seconds_inside: track.last - since });
      }
    }
  }

  /** Takes a frame's line, or a session's last. @param {import("./live.js").Line} line */
  add({ counts, time, frame, detections, events = [] }) {
    this.counts = counts && { lines: this.#total("line", counts.lines, addLines), zones: this.#total("zone", counts.zones, addZones) };
    if (!counts) return;
    Object.keys(counts.zones).forEach((name) => this.#zones.add(name));
    if (this.#isFull) return;
    if (detections) this.#frames++;
    const now = this.#sinceStart({ time, frame });
    for (const { track_id: id, class_name: name } of detections ?? []) {
      if (id !== null) Object.assign(this.#track(id, name, now), { last: now.time, lastFrame: now.frame });
    }
    events.forEach((event) => this.#note(event));
  }

  eventsCsv() {
    return csv([["time", "frame", "name", "event", "track", "class", "seconds_inside"], ...this.#events]);
  }

  tracksCsv() {
    const zones = [...this.#zones];
    const secondsIn = ({ seconds, entered, last }, zone) => (seconds.get(zone) ?? 0) + last - (entered.get(zone) ?? last);
    const row = (track) => [track.id, track.name, track.first, track.last, ...zones.map((zone) => secondsIn(track, zone))];
    const header = ["track", "class", "first_time", "last_time", ...zones.map((zone) => `seconds_in_${zone}`)];
    return csv([header, ...this.#tracks.map(row)]);
  }

  /** Adds the earlier sessions' counts to this session's, for each figure of one kind. @type {<T>(kind: string, byName: Record<string, T>, add: (earlier: T, later: T) => T) => Record<string, T>} */
  #total(kind, byName, add) {
    const totals = Object.entries(byName).map(([name, own]) => {
      const key = this.#keyOf(kind, name);
      const earlier = this.#totalsBeforeSession.get(key);
      this.#totals.set(key, earlier ? add(earlier, own) : own);
      return [name, this.#totals.get(key)];
    });
    return Object.fromEntries(totals);
  }

  /** A figure in another place is another figure. Those of the server's own defaults have only a name here. @type {(kind: string, name: string) => string} */
  #keyOf(kind, name) {
    return JSON.stringify([kind, name, this.#figures.find((figure) => figure.kind === kind && figure.name === name)?.points]);
  }

  /** A moment of the present session, as the tables count it. @type {(moment: Moment) => Moment} */
  #sinceStart({ time, frame }) {
    return { time: this.#sessionStart.time + time, frame: this.#sessionStart.frame + frame };
  }

  /** The track with the gateway's `id`, which begins at this moment if it is new. @type {(id: number, name: string, moment: Moment) => Track} */
  #track(id, name, { time, frame }) {
    if (!this.#sessionTracks.has(id)) {
      this.#tracks.push({ id: this.#tracks.length + 1, name, first: time, last: time, lastFrame: frame, entered: new Map(), seconds: new Map() });
      this.#sessionTracks.set(id, this.#tracks.at(-1));
    }
    return this.#sessionTracks.get(id);
  }

  /** @param {import("./live.js").CountEvent} reported */
  #note(reported) {
    const moment = this.#sinceStart(reported);
    this.#record(this.#track(reported.track, reported.class, moment), { ...reported, ...moment });
  }

  /** @type {(track: Track, event: Omit<import("./live.js").CountEvent, "track">) => void} */
  #record(track, { time, frame, name, event, class: className, seconds_inside: seconds }) {
    if (event === "entry") track.entered.set(name, time);
    if (event === "exit") {
      track.entered.delete(name);
      track.seconds.set(name, (track.seconds.get(name) ?? 0) + seconds);
    }
    this.#events.push([time, frame, name, event, track.id, className, seconds ?? ""]);
  }
}

/** @type {<T>(earlier: Record<string, T>, later: Record<string, T>, add: (one: T, other: T) => T) => Record<string, T>} */
function addByClass(earlier, later, add) {
  const added = Object.entries(later).map(([name, own]) => [name, Object.hasOwn(earlier, name) ? add(earlier[name], own) : own]);
  return { ...earlier, ...Object.fromEntries(added) };
}

const addCrossings = (one, other) => ({ to_right: one.to_right + other.to_right, to_left: one.to_left + other.to_left });
const addLines = (earlier, later) => ({ ...addCrossings(earlier, later), classes: addByClass(earlier.classes, later.classes, addCrossings) });

/** Who is inside a zone is as `later` has it. */
const addZones = (earlier, later) => ({
  entered: earlier.entered + later.entered,
  inside: later.inside,
  most_at_once: Math.max(earlier.most_at_once, later.most_at_once),
  mean_seconds: (earlier.mean_seconds * earlier.entered + later.mean_seconds * later.entered) / Math.max(1, earlier.entered + later.entered),
  classes: addByClass(earlier.classes, later.classes, (one, other) => one + other),
});

/** A name that a spreadsheet would take for a formula gets an apostrophe. @param {(string | number)[][]} rows */
function csv(rows) {
  const cell = (value) => (typeof value === "number" ? Number(value.toFixed(3)) : `"${value.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`);
  return new Blob(rows.map((row) => `${row.map(cell).join()}\n`), { type: "text/csv" });
}
