// Counts for the camera. The gateway sees its frames one by one, so the page follows the objects itself.

import { iou } from "./lost.js";

/** A box continues a track if their IoU is above this. */
const SAME_OBJECT = 0.1;
const LOST_SECONDS = 2;
/** A track changes sides once it is this share of its height past a line or a border. */
const CLEARANCE = 0.1;
/** A box that the frame's bottom cuts stands in a zone that ends within this share of the frame's height from it. */
const BOTTOM_MARGIN = 0.01;
/** Counting stops when the tables have so many rows. */
const MAX_ROWS = 100_000;

/**
 * @typedef {import("./figures.js").Figure} Figure
 * @typedef {import("./figures.js").Point} Point
 * @typedef {{id: number, name: string, box: import("./api.js").Box, first: number, last: number,
 *   settled: Map<Figure, Point>, entered: Map<Figure, number>, seconds: Map<Figure, number>}} Track
 */

export class Tally {
  /** @type {Track[]} */
  #tracks = [];
  /** @type {Track[]} */
  #current = [];
  /** Each is a row of the table. @type {(string | number)[][]} */
  #events = [];
  #frame = 0;
  /** @type {import("./figures.js").Counts} */
  counts = { lines: {}, zones: {} };

  /** @param {Figure[]} figures */
  constructor(figures) {
    this.figures = figures;
    for (const { kind, name } of figures) {
      this.counts[`${kind}s`][name] = kind === "line" ? { to_right: 0, to_left: 0 } : { entered: 0, most_at_once: 0, mean_seconds: 0 };
    }
  }

  /** `time` is in seconds. @type {(detections: import("./api.js").Detection[], time: number, frameHeight: number) => void} */
  add(detections, time, frameHeight) {
    if (this.#events.length + this.#tracks.length >= MAX_ROWS) return;
    const isLost = (track) => time - track.last > LOST_SECONDS;
    this.#current.filter(isLost).forEach((track) => [...track.entered.keys()].forEach((zone) => this.#leave(track, zone)));
    this.#current = this.#current.filter((track) => !isLost(track));
    const free = new Set(this.#current);
    for (const { box, class_name: name } of detections) {
      const [best] = [...free].filter((track) => iou(track.box, box) > SAME_OBJECT).sort((a, b) => iou(b.box, box) - iou(a.box, box));
      const track = best ?? this.#begin(name, time);
      free.delete(track);
      for (const zone of track.entered.keys()) track.seconds.set(zone, (track.seconds.get(zone) ?? 0) + time - track.last);
      Object.assign(track, { box, last: time });
      // What one frame alone shows is likely a mistake.
      this.figures.forEach((figure) => (figure.kind === "line" ? this.#pass(track, figure) : best && this.#stay(track, figure, frameHeight)));
    }
    this.figures.filter(({ kind }) => kind === "zone").forEach((zone) => this.#sumUp(zone));
    this.#frame++;
  }

  eventsCsv() {
    return csv([["time", "frame", "name", "event", "track", "class", "seconds_inside"], ...this.#events]);
  }

  tracksCsv() {
    const zones = this.figures.filter(({ kind }) => kind === "zone");
    const row = (track) => [track.id, track.name, track.first, track.last, ...zones.map((zone) => track.seconds.get(zone) ?? 0)];
    const header = ["track", "class", "first_time", "last_time", ...zones.map(({ name }) => `seconds_in_${name}`)];
    return csv([header, ...this.#tracks.filter((track) => track.last > track.first).map(row)]);
  }

  /** @type {(name: string, time: number) => Track} */
  #begin(name, time) {
    const track = { id: this.#tracks.length + 1, name, first: time, last: time, settled: new Map(), entered: new Map(), seconds: new Map() };
    [this.#tracks, this.#current].forEach((list) => list.push(track));
    return track;
  }

  /** @type {(track: Track, line: Figure) => void} */
  #pass(track, line) {
    const [from, to] = [track.settled.get(line), footOf(track.box)];
    if (Math.abs(offset(line.points, to)) < CLEARANCE * (track.box.y2 - track.box.y1)) return;
    track.settled.set(line, to);
    const separates = (ends, [one, other]) => offset(ends, one) * offset(ends, other) < 0;
    if (!from || !separates(line.points, [from, to]) || !separates([from, to], line.points)) return;
    const direction = offset(line.points, to) > 0 ? "to_right" : "to_left";
    this.counts.lines[line.name][direction]++;
    this.#note(track, line, direction);
  }

  /** @type {(track: Track, zone: Figure, frameHeight: number) => void} */
  #stay(track, zone, frameHeight) {
    const [x, bottom] = footOf(track.box);
    const y = Math.min(bottom, (1 - BOTTOM_MARGIN) * frameHeight);
    if (track.entered.has(zone)) {
      const reach = CLEARANCE * (track.box.y2 - track.box.y1);
      const around = [[x, y], [x - reach, y], [x + reach, y], [x, y - reach], [x, y + reach]];
      if (!around.some((point) => holds(zone.points, point))) this.#leave(track, zone);
    } else if (holds(zone.points, [x, y])) {
      track.entered.set(zone, track.last);
      this.counts.zones[zone.name].entered++;
      this.#note(track, zone, "entry");
    }
  }

  /** @type {(track: Track, zone: Figure) => void} */
  #leave(track, zone) {
    this.#note(track, zone, "exit", track.last - track.entered.get(zone));
    track.entered.delete(zone);
  }

  /** @param {Figure} zone */
  #sumUp(zone) {
    const counts = this.counts.zones[zone.name];
    counts.most_at_once = Math.max(counts.most_at_once, this.#current.filter((track) => track.entered.has(zone)).length);
    counts.mean_seconds = this.#tracks.reduce((sum, track) => sum + (track.seconds.get(zone) ?? 0), 0) / Math.max(1, counts.entered);
  }

  /** @type {(track: Track, figure: Figure, event: string, seconds?: number) => void} */
  #note(track, figure, event, seconds) {
    this.#events.push([track.last, this.#frame, figure.name, event, track.id, track.name, seconds ?? ""]);
  }
}

/** @type {(box: import("./api.js").Box) => Point} */
const footOf = ({ x1, x2, y2 }) => [(x1 + x2) / 2, y2];

/** How far a point lies to the right of someone who walks along a line. @type {(ends: Point[], point: Point) => number} */
const offset = ([[x1, y1], [x2, y2]], [x, y]) => ((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)) / Math.hypot(x2 - x1, y2 - y1);

/** @type {(corners: Point[], point: Point) => boolean} */
function holds(corners, [x, y]) {
  const crosses = ([x1, y1], [x2, y2]) => y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1);
  return corners.filter((corner, index) => crosses(corner, corners.at(index - 1))).length % 2 === 1;
}

/** A name that a spreadsheet would take for a formula gets an apostrophe. @param {(string | number)[][]} rows */
function csv(rows) {
  const cell = (value) => (typeof value === "number" ? Number(value.toFixed(3)) : `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`);
  return new Blob(rows.map((row) => `${row.map(cell).join()}\n`), { type: "text/csv" });
}
