// Building the page. Text only ever goes in as text nodes, so names cannot become markup.

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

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

/** Makes a button copy the text of another element. @type {(buttonId: string, textId: string) => void} */
export function copyOnClick(buttonId, textId) {
  byId(buttonId).addEventListener("click", async () => {
    // Plain HTTP from another machine has no clipboard; the text is then left selected.
    getSelection().selectAllChildren(byId(textId));
    const copied = await navigator.clipboard?.writeText(byId(textId).textContent).then(() => true, () => false);
    byId(buttonId).textContent = copied ? "Copied" : "Selected";
  });
}

/** @type {(blob: Blob, name: string) => void} */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Shows it in a picture or a video, unless `signal` has ended first. @type {(node: any, blob: Blob, signal: AbortSignal) => Promise<void>} */
export async function showBlob(node, blob, signal) {
  signal.throwIfAborted();
  URL.revokeObjectURL(node.src);
  node.src = URL.createObjectURL(blob);
  await node.decode?.();
  signal.throwIfAborted();
}
