// A video, which runs as a job. A finished job stays, on screen and at the gateway, until the video's next one has
// finished. Both outlast a reload.

import { isPassing } from "./advice.js";
import { asBlob } from "./api.js";
import { offerClasses } from "./classes.js";
import { byId, setSource, showPicture } from "./dom.js";
import { showCount, showHint } from "./findings.js";
import { firstFrame } from "./first-frame.js";
import { deleteJob, fetchResult, submitJob, waitForJob } from "./job.js";
import { trackingOptions } from "./options.js";
import { currentSettings, hides, restoreSettings, storableSettings } from "./settings.js";
import { fitFrame } from "./sketch.js";
import { state } from "./state.js";
import { listTracks, readTracks } from "./tracks.js";
import { showCommand } from "./transcript.js";

const REMEMBERED = "seggate-video";

/** @typedef {import("./job.js").Job} Job */

export class Video {
  kind = "video";
  takesZones = true;
  /** A browser keeps no file through a reload, so this is undefined until the user gives it again. @type {File | undefined} */
  file;
  /** @type {(Job & Awaited<ReturnType<typeof readTracks>> & {status: import("./job.js").JobStatus, video: Blob}) | undefined} */
  result;
  /** Whether the next run starts with an upload, rather than only waiting for the jobs that there are. */
  wantsUpload = false;
  hasFrame = false;
  /** @type {{finished?: Job, running?: Job}} */
  #jobs = {};
  /** The job that is being uploaded, which has no id yet. @type {Omit<Job, "id"> | undefined} */
  #uploading;
  #closing = new AbortController();

  /** @param {File | {name: string, size: number}} file */
  constructor(file) {
    [this.name, this.size] = [file.name, file.size];
    if (file instanceof File) [this.file, this.wantsUpload] = [file, true];
  }

  /** The video that this tab showed before it was loaded anew, if there is one. */
  static remembered() {
    const { jobs, ...file } = JSON.parse(sessionStorage.getItem(REMEMBERED)) ?? {};
    if (!jobs?.finished && !jobs?.running) return undefined;
    const video = new Video(file);
    video.#jobs = jobs;
    return video;
  }

  /** Sets the model, the controls and the figures to those of the latest job. */
  restoreSettings() {
    restoreSettings((this.#jobs.running ?? this.#jobs.finished).settings);
  }

  get caption() {
    return this.result ? `${this.name} · ${this.result.status.frames} frames` : this.name;
  }

  get counts() {
    return this.result?.status.counts;
  }

  get isOutdated() {
    return !isCurrent(this.result);
  }

  /** Whether neither the result nor the run that is under way has the present settings. */
  get needsRun() {
    return !isCurrent(this.#uploading ?? this.#jobs.running ?? (state.phase === "working" ? this.#jobs.finished : this.result));
  }

  /** An upload that would replace a finished job is never repeated unasked. */
  get mayRetry() {
    return !this.wantsUpload || (this.file !== undefined && !this.#jobs.finished);
  }

  get offers() {
    if (!this.result) return [];
    const { video, status, settings } = this.result;
    const stored = (label, result, ending) => ({ label, ending, fetch: () => fetchResult(status, result).then(asBlob) });
    return [
      { label: "Video", ending: hides(settings.render) ? `-${settings.render}.mp4` : "-seg.mp4", isMedia: true, fetch: async () => video },
      stored("Detections", "lines", "-seg.jsonl"),
      ...(status.counts ? [stored("Events CSV", "events", "-events.csv"), stored("Tracks CSV", "tracks", "-tracks.csv")] : []),
    ];
  }

  /** @param {import("./state.js").Task} task */
  async run(task) {
    if (this.wantsUpload) await this.#upload(task);
    // After a reload, the finished job comes back on screen while the next one runs.
    if (this.#jobs.finished && !this.result) await this.#load("finished", task);
    if (this.#jobs.running) {
      await this.#load("running", task);
      this.#replace("finished", this.#jobs.running);
      this.#remember({ finished: this.#jobs.finished });
    }
    task.show();
  }

  cancel() {
    [this.wantsUpload, this.#uploading] = [false, undefined];
    this.#replace("running", undefined);
  }

  /** The finished job is left to expire. */
  close() {
    this.#closing.abort();
    this.cancel();
    this.#remember({});
  }

  offerClasses() {
    offerClasses(this.result?.tracks ?? []);
  }

  async showFrame() {
    byId("player").pause();
    if (this.hasFrame) return;
    const { signal } = this.#closing;
    const size = await showPicture(byId("picture"), await firstFrame(this.file, signal), signal);
    fitFrame(this.result?.size ?? size);
    this.hasFrame = true;
  }

  /** @param {import("./state.js").Task} task */
  async #upload(task) {
    const job = (this.#uploading = wantedJob());
    try {
      this.#replace("running", { ...job, id: await submitJob(this.file, job.wanted, task) });
      this.wantsUpload = false;
    } finally {
      if (this.#uploading === job) this.#uploading = undefined;
    }
  }

  /** Waits for one of the jobs, and shows its result. @type {(role: "finished" | "running", task: import("./state.js").Task) => Promise<void>} */
  async #load(role, task) {
    const [job, { signal }] = [this.#jobs[role], task];
    const status = await waitForJob(job, task).catch((error) => {
      // The job has failed or expired, so another try needs another job.
      if (!signal.aborted && !isPassing(error)) {
        this.#replace(role, undefined);
        this.wantsUpload = !this.#jobs.running;
      }
      throw error;
    });
    task.wait("Fetching the result…");
    const { size, tracks } = await readTracks(await fetchResult(status, "lines", signal));
    const video = await asBlob(await fetchResult(status, "overlay", signal));
    signal.throwIfAborted();
    this.result = { ...job, status, size, tracks, video };
    setSource(byId("player"), URL.createObjectURL(video));
    fitFrame(size);
    listTracks(tracks);
    offerClasses(tracks);
    showCount(tracks.length, "track");
    showHint({ count: tracks.length, render: job.settings.render, warnings: status.warnings });
    showCommand("video", this.name, job.wanted);
  }

  /** Deletes the job that had this role. @type {(role: "finished" | "running", job: Job | undefined) => void} */
  #replace(role, job) {
    deleteJob(this.#jobs[role]);
    this.#remember({ ...this.#jobs, [role]: job });
  }

  /** @param {{finished?: Job, running?: Job}} jobs */
  #remember(jobs) {
    this.#jobs = jobs;
    if (jobs.finished || jobs.running) sessionStorage.setItem(REMEMBERED, JSON.stringify({ name: this.name, size: this.size, jobs }));
    else sessionStorage.removeItem(REMEMBERED);
  }
}

/** The job that the present settings ask for. Its video has the colours of the classes, so that the key beside it is true. @returns {Omit<Job, "id">} */
function wantedJob() {
  const settings = currentSettings();
  const changes = { masks: "none", overlay: "file", format: "json", color_by: "class", mute: settings.mute };
  return { wanted: trackingOptions(settings, changes), settings: storableSettings() };
}

/** @param {Omit<Job, "id"> | undefined} job */
function isCurrent(job) {
  const request = ({ wanted, settings }) => JSON.stringify([settings.modelName, wanted]);
  return job !== undefined && request(job) === request(wantedJob());
}
