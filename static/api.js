// The gateway's routes, as the page uses them.

/**
 * @typedef {Record<string, string | number | boolean | string[]>} Options
 * @typedef {{x1: number, y1: number, x2: number, y2: number}} Box
 * @typedef {{area: number, polygons: number[][][][]}} Mask
 * @typedef {{class_id: number, class_name: string, confidence: number, box: Box, mask?: Mask}} Detection
 * @typedef {{width: number, height: number}} Size
 * @typedef {{code: string, message: string}} Warning
 * @typedef {{blob: Blob, warnings?: {code: string}[]}} Download
 * @typedef {{image: Size, tiles?: number, detections: Detection[], truncated: boolean,
 *   timings_ms: Record<string, number>, warnings?: Warning[], overlay_base64?: string}} Report
 * @typedef {{name: string, ready: boolean, demo: boolean, note: string | null, class_names: string[],
 *   class_colors: string[], defaults: Options, hiding_defaults: Options}} Model
 */

const KEY = "seggate-api-key";

/** The key lasts as long as the tab. @type {(key: string) => void} */
export const useKey = (key) => sessionStorage.setItem(KEY, key);
export const hasKey = () => KEY in sessionStorage;
/** A WebSocket takes no headers from a page, so the key goes as a subprotocol, in hexadecimal. */
export const keyProtocols = () => (hasKey() ? [`seggate.key.${sessionStorage.getItem(KEY).replace(/./g, (letter) => letter.charCodeAt(0).toString(16))}`] : []);

/** `code` is the gateway's, or one of the page's own. @type {(code: string, message: string) => Error} */
export const failure = (code, message) => Object.assign(new Error(message), { code });
export const unreachable = () => failure("unreachable", "The gateway cannot be reached.");

/** Fails with the server's own message and code. @type {(path: string, init?: RequestInit) => Promise<Response>} */
export async function call(path, init = {}) {
  const headers = hasKey() ? { "X-API-Key": sessionStorage.getItem(KEY) } : {};
  const response = await fetch(path, { ...init, headers, redirect: "manual" }).catch((cause) => {
    if (cause.name === "TimeoutError") throw failure("silent", "The gateway has stopped answering.");
    throw unreachable();
  });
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

/** A reply that is a file has only the codes of its warnings. @type {(response: Response) => Promise<Download>} */
export async function asDownload(response) {
  const codes = response.headers.get("X-Seggate-Warning")?.match(/\w+/g) ?? [];
  return { blob: await asBlob(response), warnings: codes.map((code) => ({ code })) };
}

/** @type {(route: string, options: Options) => string} */
export function pathOf(route, options) {
  const pairs = Object.entries(options).flatMap(([name, value]) => [value].flat().map((item) => [name, item]));
  return `${route}?${new URLSearchParams(pairs)}`.replaceAll("%2C", ",").replace(/\?$/, "");
}

/** @type {(route: string, file: File, options: Options, signal?: AbortSignal) => Promise<Response>} */
export function upload(route, file, options, signal) {
  const body = new FormData();
  body.append("file", file);
  return call(pathOf(route, options), { method: "POST", body, signal });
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
