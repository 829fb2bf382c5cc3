// The gateway's routes, as the page uses them.

/**
 * @typedef {Record<string, string | number>} Options
 * @typedef {{x1: number, y1: number, x2: number, y2: number}} Box
 * @typedef {{area: number, polygons: number[][][][]}} Mask
 * @typedef {{class_id: number, class_name: string, confidence: number, box: Box, mask?: Mask}} Detection
 * @typedef {{width: number, height: number}} Size
 * @typedef {{image: Size, tiles?: number, detections: Detection[], truncated: boolean,
 *   timings_ms: Record<string, number>, warnings?: {code: string, message: string}[]}} Report
 * @typedef {{name: string, ready: boolean, demo: boolean, note: string | null, class_colors: string[],
 *   defaults: Options}} Model
 */

const KEY = "seggate-api-key";

/** The key lasts as long as the tab. @type {(key: string) => void} */
export const useKey = (key) => sessionStorage.setItem(KEY, key);
export const hasKey = () => KEY in sessionStorage;

/** Fails with the server's own message, and the `status`. @type {(path: string, init?: RequestInit) => Promise<Response>} */
export async function call(path, init = {}) {
  const headers = hasKey() ? { "X-API-Key": sessionStorage.getItem(KEY) } : {};
  const response = await fetch(path, { ...init, headers }).catch((cause) => {
    throw new Error("The gateway cannot be reached.", { cause });
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const message = body.error ?? `The server answered ${response.status} ${response.statusText}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** @type {() => Promise<Model[]>} */
export const listModels = async () => (await (await call("models")).json()).models;

/** @type {(options: Options) => string} */
export const inferencePath = (options) => `inference?${new URLSearchParams(options)}`.replaceAll("%2C", ",");

/** @type {(file: File, options: Options, signal?: AbortSignal) => Promise<Response>} */
export function infer(file, options, signal) {
  const body = new FormData();
  body.append("file", file);
  return call(inferencePath(options), { method: "POST", body, signal });
}
