// What went wrong in plain words, and what to do next. The gateway's own message is shown under it.

/** @type {Record<string, string>} */
const ADVICE = {
  empty: "This file is empty. If it lies in a cloud folder, download it first.",
  unreadable: "This file can no longer be read. It may have been moved or changed; choose it again.",
  damaged_picture: "This picture is cut short or damaged.",
  damaged_video: "This video is cut short or damaged. Copy or download it again.",
  unsupported_picture: "This is not a picture that can be read here. Save it as JPEG or PNG, and try that.",
  unsupported_video: "This is not a video that can be read here. Save it as MP4, and try that.",
  body_too_large: "This file is larger than the server takes. Choose a smaller one, or have the limit raised.",
  picture_too_large: "This picture has more pixels than the server takes. Scale it down, or have the limit raised.",
  overloaded: "The server is busy. Try again in a moment.",
  unreachable: "Check that seggate is running.",
  silent: "Check that seggate is running.",
  cut_off: "The answer was cut off on its way here. Try again.",
  proxy_failed: "A proxy in front of seggate gave up on this request. Try again, or have its time limit raised.",
  proxy_too_large: "A proxy in front of seggate refuses files of this size. Have its limit raised, such as nginx's client_max_body_size.",
  no_websocket: "The camera needs a WebSocket. Have the proxy in front of seggate pass WebSockets on, with their Host header.",
  signed_out: "A sign-in page answered in place of seggate. Load this page anew to sign in.",
  unauthorized: "This server needs an API key. Enter it at the top of this page.",
  camera_paused: "The camera is off. It starts again only if you ask for that.",
  camera: "The camera cannot be used. Allow it for this site, and close other programs that use it.",
};

/** @type {(error?: Error & {code?: string}) => string} */
export const adviceFor = (error) => ADVICE[error?.code] ?? "";

/** Whether it may well pass by itself. @type {(error: Error & {code?: string}) => boolean} */
export const isPassing = (error) => ["unreachable", "silent", "unauthorized", "backend_unavailable", "shutting_down"].includes(error.code);
