// One video job at the gateway: its upload, its progress and its files.

import { isPassing } from "./advice.js";
import { asJson, call, failure, uploadWithProgress } from "./api.js";
import { pause } from "./dom.js";

const POLL_MILLISECONDS = 400;

/**
 * @typedef {{id: string, wanted: import("./api.js").Options, settings: ReturnType<typeof import("./settings.js").storableSettings>}} Job
 * @typedef {{frames: number, warnings?: import("./api.js").Warning[], counts?: import("./counts.js").Counts}} JobStatus
 */

/** Gives the job's id. @type {(file: File, wanted: import("./api.js").Options, task: import("./state.js").Task) => Promise<string>} */
export async function submitJob(file, wanted, { signal, wait }) {
  const showShare = (share) => wait(`Uploading… ${Math.floor(100 * share)}%`, share);
  showShare(0);
  try {
    return (await asJson(await uploadWithProgress("jobs", file, wanted, signal, showShare))).id;
  } catch (error) {
    // A video is too large to copy, and a browser reports a file that has gone as it does a server that has.
    const isReadable = await file.slice(0, 1).arrayBuffer().then(() => true, () => false);
    throw isReadable ? error : failure("unreadable", "");
  }
}

/** The job goes on through an outage, so that is waited out. @type {(job: Job, task: import("./state.js").Task) => Promise<JobStatus>} */
export async function waitForJob({ id }, { signal, wait }) {
  for (;;) {
    const status = await call(`jobs/${id}`, { signal }).then(asJson).catch((error) => (isPassing(error) || error.code === "cut_off" ? {} : Promise.reject(error)));
    signal.throwIfAborted();
    // The gateway tries as a picture whatever it cannot read as a video.
    if (status.code === "unsupported_picture") throw failure("unsupported_video", "");
    if (status.state === "failed") throw failure(status.code, status.error);
    if (status.state === "done") return status;
    const { state, done, total } = status;
    wait({ queued: "Waiting for its turn…", running: `Frame ${done}` }[state] ?? "Waiting for the gateway…", total ? done / total : undefined);
    await pause(POLL_MILLISECONDS);
    signal.throwIfAborted();
  }
}

/** Behind a proxy, only the page knows for sure where the gateway is. @type {(status: JobStatus, result: string, signal?: AbortSignal) => Promise<Response>} */
export function fetchResult(status, result, signal) {
  const url = status[`${result}_url`];
  return call(url.slice(url.lastIndexOf("outputs/")), { signal });
}

/** The gateway need not finish or keep what nobody will see. @param {Job | undefined} job */
export function deleteJob(job) {
  if (job) call(`jobs/${job.id}`, { method: "DELETE" }).catch(() => {});
}
