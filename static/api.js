// The gateway's routes, as the page uses them.

/**
 * @typedef {Record<string, string | number | boolean>} Options
 * @typedef {{x1: number, y1: number, x2: number, y2: number}} Box
 * @typedef {{area: number, polygons: number[][][][]}} Mask
 * @typedef {{class_id: number, class_name: string, confidence: number, box: Box, mask?: Mask}} Detection
 * @typedef {{width: number, height: number}} Size
 * @typedef {{code: string, message: string}} Warning
 * @typedef {{image: Size, tiles?: number, detections: Detection[], truncated: boolean,
 *   timings_ms: Record<string, number>, warnings?: Warning[]}} Report
 * @typedef {{name: string, ready: boolean, demo: boolean, note: string | null, class_names: string[],
 *   class_colors: string[], defaults: Options, hiding_defaults: Options}} Model
 */

const KEY = "seggate-api-key";

/** The key lasts as long as the tab. @type {(key: string) => void} */
export const useKey = (key) => sessionStorage.setItem(KEY, key);
export const hasKey = () => KEY in sessionStorage;

/** `code` is the gateway's, or one of the page's own. @type {(code: string, message: string) => Error} */
export const failure = (code, message) => Object.assign(new Error(message), { code });

/** Fails with the server's own message and code. @type {(path: string, init?: RequestInit) => Promise<Response>} */
export async function call(path, init = {}) {
  const headers = hasKey() ? { "X-API-Key": sessionStorage.getItem(KEY) } : {};
  const response = await fetch(path, { ...init, headers }).catch((cause) => {
    if (cause.name === "TimeoutError") throw failure("silent", "The gateway has stopped answering.");
    throw failure("unreachable", "The gateway cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  // Such an answer is a proxy's.
  const bare = failure(response.status >= 500 ? "unreachable" : "", `The server answered ${response.status} ${response.statusText}.`);
  throw body.error ? failure(body.code, body.error) : bare;
}

/** @type {(route: string, options: Options) => string} */
export const pathOf = (route, options) => `${route}?${new URLSearchParams(options)}`.replaceAll("%2C", ",").replace(/\?$/, "");

/** @type {(route: string, file: File, options: Options, signal?: AbortSignal) => Promise<Response>} */
export function upload(route, file, options, signal) {
  const body = new FormData();
  body.append("file", file);
  return call(pathOf(route, options), { method: "POST", body, signal });
}

/** Each line of the reply, as it arrives. @param {Response} response */
export async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const cutOff = () => Promise.reject(failure("unreachable", "The connection to the gateway broke."));
  let rest = "";
  for (let piece; !(piece = await reader.read().catch(cutOff)).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
