// What proxies, backends and odd files do to the page.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { download, heading, names, open, settled, shownColour, testPng, upload } from "./support.js";

test("a proxy's refusals get advice, and a result outlasts its backend", async (t) => {
  const { page } = await open(t);
  for (const [reply, words] of [
    [{ status: 413, body: "<h1>Too large</h1>" }, "client_max_body_size"],
    [{ status: 504, body: "" }, "gave up on this request"],
    [{ status: 200, contentType: "application/json", body: '{"detections": [' }, "cut off"],
    [{ status: 302, headers: { location: "/sign-in" } }, "sign in"],
    [{ status: 200, contentType: "text/html", body: "<form>" }, "sign in"],
  ]) {
    await page.route(/\/inference/, (route) => route.fulfill(reply), { times: 1 });
    await Promise.all([page.waitForRequest(/\/inference/), upload(page, "a.png", testPng)]);
    await page.getByRole("alert").getByText(words).waitFor();
  }
  await page.getByRole("button", { name: "Try again" }).click();
  await heading(page, "6 detections");

  const list = await (await fetch(new URL("models", page.url()))).json();
  Object.assign(list.models[0], { ready: false, note: "Triton is gone", class_names: [], class_colors: [] });
  await page.route(/\/models$/, (route) => route.fulfill({ json: list }));
  await page.getByText("Triton is gone").waitFor();
  assert.ok((await names(page)).length === 6 && (await page.locator("#frame").isVisible()));
});

test("on a phone a tap keeps the picture in view, and it can be enlarged", async (t) => {
  const { page } = await open(t, { viewport: { width: 360, height: 640 }, hasTouch: true });
  await page.getByAltText("Sample: shapes").click();
  await settled(page);
  await page.locator("#picture").scrollIntoViewIfNeeded();
  const before = await page.locator("#picture").boundingBox();
  await page.touchscreen.tap(before.x + (520 / 960) * before.width, before.y + (160 / 640) * before.height);
  assert.equal(await page.locator("#list :focus .name").textContent(), "triangle");
  assert.deepEqual(await page.locator("#picture").boundingBox(), before);
  await page.getByLabel("Zoom in").click();
  assert.equal((await page.locator("#picture").boundingBox()).width, 2 * before.width);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

test("the command follows Show and holds for other pictures, and a download takes the result at its click", async (t) => {
  const { page, folder } = await open(t, { files: { "a.png": testPng }, flags: ["--classes=Star, ring,0"] });
  await upload(page, "a.png", testPng);
  await page.getByRole("button", { name: "star" }).click();
  await settled(page);
  assert.match(await page.locator("#curl").textContent(), /class_conf=star:1'/);
  assert.equal(JSON.parse(await download(page, "GeoJSON")).features.length, 3);

  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "COCO", exact: true }).evaluate((button) => {
    button.click();
    [...document.querySelectorAll("#classes button")].find((other) => other.textContent === "ring").click();
  })]);
  assert.equal(JSON.parse(await readFile(await file.path())).length, 3);
  await page.locator("#render").selectOption("fill");
  await settled(page);
  execSync(`${await page.locator("#curl").textContent()} -sS`, { cwd: folder });
  assert.ok((await readFile(join(folder, "fill.png"))).equals(await download(page, "Filled")));
});

test("two files, two EXIF blocks and two classes of one colour are each told apart", async (t) => {
  const { page } = await open(t);
  const list = await (await fetch(new URL("models", page.url()))).json();
  list.models[0].class_colors.fill("#2f7bff");
  await page.route(/\/models$/, (route) => route.fulfill({ json: list }));
  await page.reload();
  const jpeg = Buffer.from(await page.evaluate(async (bytes) => {
    const data = new DataTransfer();
    ["a.png", "b.png"].forEach((name) => data.items.add(new File([Uint8Array.from(bytes)], name)));
    document.dispatchEvent(new DragEvent("drop", { dataTransfer: data }));
    const canvas = new OffscreenCanvas(64, 64).getContext("2d");
    for (const [colour, height] of [["#00f", 64], ["#f00", 32]]) Object.assign(canvas, { fillStyle: colour }).fillRect(0, 0, 64, height);
    return [...new Uint8Array(await (await canvas.canvas.convertToBlob({ type: "image/jpeg" })).arrayBuffer())];
  }, [...testPng]));
  await heading(page, "6 detections");
  assert.ok(await page.getByText("Only the first of 2 files").isVisible());
  const colours = await page.locator("#classes button").evaluateAll((buttons) => buttons.map((button) => button.style.getPropertyValue("--colour")));
  assert.equal(new Set(colours).size, 4);
  assert.ok(await page.locator("#offers .buttons", { hasText: "Overlay" }).getByText("other colours for star, triangle, ring").isVisible());

  const exif = (turn) => Buffer.from(`ffe1002245786966000049492a0008000000010012010300010000000${turn}00000000000000`, "hex");
  const twice = Buffer.concat([jpeg.subarray(0, 2), exif(1), exif(3), jpeg.subarray(2)]);
  await upload(page, "twice.jpg", twice, "image/jpeg");
  await page.getByText("twice.jpg · 64").waitFor();
  const shown = await shownColour(page, 0.5, 0.1);
  const read = await (await fetch(new URL("inference?conf=1&format=png", page.url()), { method: "POST", body: twice })).arrayBuffer();
  await upload(page, "read.png", Buffer.from(read));
  await page.getByText("read.png · 64").waitFor();
  assert.equal(shown[0] > 128, (await shownColour(page, 0.5, 0.1))[0] > 128);
});

test("with a prefix, Swagger UI works on the gateway's own port, and takes what people paste", async (t) => {
  const { page } = await open(t, { files: { "a b.png": testPng }, flags: ["--inputs=.", "--path-prefix=/seg"], path: "/docs" });
  await page.getByText("Segment up to 64 pictures").waitFor();
  const get = (path, init) => fetch(new URL(path, page.url()), init);
  const { overlay_url: url } = await (await get("/seg/inference?file_id=a b.png")).json();
  assert.equal((await get(url)).status, 200);
  const body = new FormData();
  body.append("file", new Blob([testPng]), "a.png");
  body.append("file", "string");
  assert.equal((await (await get("/inference/batch", { method: "POST", body })).json()).results.length, 1);
});
