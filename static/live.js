// One connection to the gateway's /live, which tracks and counts in the frames that it is sent. Its options are fixed.

import { call, failure, keyProtocols, pathOf, unreachable } from "./api.js";

/**
 * @typedef {{time: number, frame: number, name: string, event: string, track: number, class: string, seconds_inside?: number}} CountEvent
 * @typedef {import("./api.js").Report & {time: number, frame: number, counts?: import("./counts.js").Counts, events?: CountEvent[]}} Line
 */

/** A session whose run has ended waits this long for its last lines. */
const PATIENCE_MILLISECONDS = 10_000;

export class LiveSession {
  #socket;
  /** The gateway's lines in their order. An error may come unasked, and waits here. @type {ReadableStreamDefaultReader} */
  #lines;

  /** `signal` closes the connection, but leaves an open one time for "end". @type {(options: import("./api.js").Options, signal: AbortSignal) => Promise<LiveSession>} */
  static async open(options, signal) {
    const path = pathOf("live", options);
    // The second try is for a refusal that had passed by the time that its reason was asked for.
    const socket = (await connect(path, signal)) ?? (await connect(path, signal));
    if (!socket) throw failure("no_websocket", "");
    return new LiveSession(socket, signal);
  }

  /** @param {WebSocket} socket @param {AbortSignal} signal */
  constructor(socket, signal) {
    this.#socket = socket;
    const closeSoon = () => setTimeout(() => this.close(), PATIENCE_MILLISECONDS);
    signal.addEventListener("abort", closeSoon);
    socket.addEventListener("close", () => signal.removeEventListener("abort", closeSoon));
    const start = (lines) => {
      socket.addEventListener("message", ({ data }) => lines.enqueue(JSON.parse(data)));
      socket.addEventListener("close", () => lines.close());
    };
    this.#lines = new ReadableStream({ start }).getReader();
  }

  /** Sends a frame, or "end", and gives its line. A failure ends the session. @type {(message: Blob | "end") => Promise<Line>} */
  async ask(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(message);
    const { value: line } = await this.#lines.read();
    if (!line) throw unreachable();
    if (line.error) throw failure(line.code, line.error);
    return line;
  }

  close() {
    this.#socket.close();
  }
}

/** Gives nothing if the connection fails though the gateway would take it. @type {(path: string, signal: AbortSignal) => Promise<WebSocket | undefined>} */
async function connect(path, signal) {
  signal.throwIfAborted();
  const socket = new WebSocket(new URL(path, location.href).href.replace(/^http/, "ws"), ["seggate", ...keyProtocols()]);
  const close = () => socket.close();
  signal.addEventListener("abort", close);
  const { type } = await new Promise((resolve) => Object.assign(socket, { onopen: resolve, onclose: resolve }));
  signal.removeEventListener("abort", close);
  if (type === "open") return socket;
  // A browser keeps the reason for a refused WebSocket from the page. A plain request is refused for the same reason,
  // or else as a bad request, because it is no WebSocket.
  await call(path, { signal }).catch((error) => error.code === "bad_request" || Promise.reject(error));
}
