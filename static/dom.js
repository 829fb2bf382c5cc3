// Building the page. Text only ever goes in as text nodes, so names cannot become markup.

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/** @type {(milliseconds: number) => Promise<void>} */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const SVG_TAGS = new Set(["g", "path", "rect"]);

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes those that start with `--` are CSS variables
 * @param {...(Node | string)} children
 */
export function element(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) node.style.setProperty(name, String(value));
    else node.setAttribute(name, String(value));
  }
  node.append(...children);
  return node;
}

/** Shows a paragraph with this text, or hides it if there is none. @type {(id: string, text: string) => void} */
export function say(id, text) {
  // Writing the same text again would make screen readers repeat it.
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

/** Makes a button copy the text of another element, or what `textOf` makes of that. @type {(buttonId: string, textId: string, textOf?: (shown: string) => string) => void} */
export function copyOnClick(buttonId, textId, textOf = (shown) => shown) {
  byId(buttonId).addEventListener("click", () => {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", textOf(byId(textId).textContent));
      event.preventDefault();
    };
    getSelection().selectAllChildren(byId(textId));
    document.addEventListener("copy", fill);
    // Plain HTTP from another machine has no navigator.clipboard.
    byId(buttonId).textContent = document.execCommand("copy") ? "Copied" : "Selected";
    document.removeEventListener("copy", fill);
  });
}

/** @type {(blob: Blob, name: string) => void} */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Gives a picture or a video the address of a blob, and frees its last one. @type {(node: HTMLImageElement | HTMLVideoElement, address: string) => void} */
export function setSource(node, address) {
  URL.revokeObjectURL(node.src);
  node.src = address;
}

/**
 * Shows `blob` once it is decoded, and gives its size. If it fails, or `signal` ends first, the last picture stays.
 * @type {(node: HTMLImageElement, blob: Blob, signal: AbortSignal) => Promise<import("./api.js").Size>}
 */
export async function showPicture(node, blob, signal) {
  const decoded = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
  try {
    await decoded.decode();
    signal.throwIfAborted();
  } catch (error) {
    URL.revokeObjectURL(decoded.src);
    throw error;
  }
  setSource(node, decoded.src);
  return { width: decoded.naturalWidth, height: decoded.naturalHeight };
}
