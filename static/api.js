// The gateway's routes, as the page uses them.

/**
 * @typedef {Record<string, string | number | boolean | string[]>} Options
 * @typedef {{x1: number, y1: number, x2: number, y2: number}} Box
 * @typedef {{area: number, polygons: number[][][][]}} Mask
 * @typedef {{class_id: number, class_name: string, confidence: number, box: Box, mask?: Mask}} Detection
 * @typedef {{width: number, height: number}} Size
 * @typedef {{code: string, message: string}} Warning
 * @typedef {{image: Size, tiles?: number, detections: Detection[], truncated: boolean,
 *   timings_ms: Record<string, number>, warnings?: Warning[], overlay_base64?: string}} Report
 * @typedef {{name: string, ready: boolean, demo: boolean, note: string | null, class_names: string[],
 *   class_colors: string[], defaults: Options, hiding_defaults: Options}} Model
 */

const KEY = "seggate-api-key";

/** The key lasts as long as the tab. @type {(key: string) => void} */
export const useKey = (key) => sessionStorage.setItem(KEY, key);
export const hasKey = () => KEY in sessionStorage;
export const apiKey = () => sessionStorage.getItem(KEY);
const keyHeaders = () => (hasKey() ? { "X-API-Key": apiKey() } : {});
/** A WebSocket takes no headers from a page, so the key goes as a subprotocol, in hexadecimal. */
export const keyProtocols = () => (hasKey() ? [`seggate.key.${apiKey().replace(/./g, (letter) => letter.charCodeAt(0).toString(16))}`] : []);

/** `code` is the gateway's, or one of the page's own. @type {(code: string, message: string) => Error} */
export const failure = (code, message) => Object.assign(new Error(message), { code });
export const unreachable = () => failure("unreachable", "The gateway cannot be reached.");

/** Fails with the server's own message and code. @type {(path: string, init?: RequestInit) => Promise<Response>} */
export async function call(path, init = {}) {
  const response = await fetch(path, { ...init, headers: keyHeaders(), redirect: "manual" }).catch((cause) => {
    if (cause.name === "TimeoutError") throw failure("silent", "The gateway has stopped answering.");
    throw unreachable();
  });
  return accepted(response);
}

/** Fails unless this is the gateway's own answer, and a success. @type {(response: Response) => Promise<Response>} */
async function accepted(response) {
  const isPage = response.headers.get("Content-Type")?.startsWith("text/html");
  if (response.type === "opaqueredirect" || (response.ok && isPage)) throw failure("signed_out", "");
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  if (!body.error) throw failure(proxyCode(response.status), `The server answered ${response.status} ${response.statusText}.`);
  // What the gateway says about keys is meant for programs.
  throw failure(body.code, body.code === "unauthorized" ? "" : body.error);
}

/** For an answer that is not the gateway's own. @param {number} status */
function proxyCode(status) {
  const known = { 401: "signed_out", 413: "proxy_too_large", 429: "overloaded", 504: "proxy_failed" };
  return known[status] ?? (status >= 500 ? "unreachable" : "");
}

const cutOff = () => Promise.reject(failure("cut_off", ""));
/** @type {(response: Response) => Promise<any>} */
export const asJson = (response) => response.json().catch(cutOff);
/** @type {(response: Response) => Promise<Blob>} */
export const asBlob = (response) => response.blob().catch(cutOff);
/** @type {(png: string) => Blob} */
export const fromBase64 = (png) => new Blob([Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0))], { type: "image/png" });

/** @type {(route: string, options: Options) => string} */
export function pathOf(route, options) {
  const pairs = Object.entries(options).flatMap(([name, value]) => [value].flat().map((item) => [name, item]));
  return `${route}?${new URLSearchParams(pairs)}`.replace(/%2C|%3A/g, decodeURIComponent).replace(/\?$/, "");
}

/** @param {File} file */
function formWith(file) {
  const form = new FormData();
  form.append("file", file);
  return form;
}

/** @type {(route: string, file: File, options: Options, signal?: AbortSignal) => Promise<Response>} */
export const upload = (route, file, options, signal) => call(pathOf(route, options), { method: "POST", body: formWith(file), signal });

/**
 * As `upload`, and tells `onProgress` which share has been sent. Only XMLHttpRequest reports that.
 * @type {(route: string, file: File, options: Options, signal: AbortSignal, onProgress: (share: number) => void) => Promise<Response>}
 */
export async function uploadWithProgress(route, file, options, signal, onProgress) {
  signal.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open("POST", pathOf(route, options));
  for (const [name, value] of Object.entries(keyHeaders())) request.setRequestHeader(name, value);
  request.upload.addEventListener("progress", ({ loaded, total }) => total > 0 && onProgress(loaded / total));
  signal.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => Object.assign(request, { onloadend: resolve }).send(formWith(file)));
  const { status, statusText, responseText } = request;
  if (status === 0) throw unreachable();
  return accepted(new Response(responseText || null, { status, statusText, headers: { "Content-Type": request.getResponseHeader("Content-Type") ?? "" } }));
}

/** Each line of the reply, as it arrives. @param {Response} response */
export async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read().catch(cutOff)).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
