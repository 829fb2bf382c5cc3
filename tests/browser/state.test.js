// What stays on screen while a source is zoomed, drawn on, run again, reloaded or stopped.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import {
  button, clickFrame, counted, download, draw, filmCircle, heading, holdNext, inRepo, open, rolling, runAgain, settled, show, shownColour,
  startDrawing, testPng, upload,
} from "./support.js";

const UPRIGHT = [[0.5, 0.02], [0.5, 0.98]];
const figureNames = (page) => page.locator("#figure-names .tag:visible").allTextContents();

test("an enlarged picture follows its list and the mouse, and a file's bytes count before its name", async (t) => {
  const { page, folder } = await open(t, { files: { "test.png": testPng } });
  execSync("ffmpeg -v error -i test.png -f mjpeg photo.ts -loop 1 -t 0.2 -s 240x160 clip.wmv", { cwd: folder });
  await upload(page, join(folder, "photo.ts"));
  await heading(page, "6 detections");

  await page.getByLabel("Zoom in").dblclick();
  const view = await page.locator("#view").boundingBox();
  assert.ok((await page.locator("#picture").boundingBox()).width > 3 * view.width);
  const activeCentre = async () => {
    const { x, y, width, height } = await page.locator("#shapes .active rect").boundingBox();
    return [x + width / 2, y + height / 2];
  };
  for (const row of await page.locator("#list li").all()) {
    await row.click();
    const [[x, y], shown] = [await activeCentre(), await page.locator("#view").boundingBox()];
    assert.ok(x > shown.x && x < shown.x + shown.width && y > shown.y && y < shown.y + shown.height, await row.textContent());
  }

  const scrolled = () => page.locator("#view").evaluate((node) => [node.scrollLeft, node.scrollTop]);
  const [[left, top], [x, y]] = [await scrolled(), await activeCentre()];
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x - 120, y - 80, { steps: 4 });
  await page.mouse.up();
  assert.deepEqual(await scrolled(), [left + 120, top + 80]);

  // A browser may know no type for the file.
  await upload(page, "clip.wmv", await readFile(join(folder, "clip.wmv")), "application/octet-stream");
  await page.getByRole("alert").getByText("Save it as MP4").waitFor();
  assert.doesNotMatch(await page.locator(".failure").textContent(), /picture|JPEG/);
});

test("a video comes back with its settings, and its result stays until the next one is done", async (t) => {
  const demo = await readFile(inRepo("models/demo.onnx"));
  const { page, folder } = await open(t, { files: { "one.onnx": demo, "two.onnx": demo }, flags: ["--model=one.onnx,two.onnx"] });
  const clip = rolling(folder, 2);
  await page.getByLabel("Model").selectOption("two");
  await page.locator("#conf").fill("0.6");
  const first = await holdNext(page, /\/jobs\?/);
  await upload(page, clip);
  await page.getByText("Uploading…").waitFor();
  assert.ok(await page.getByRole("progressbar").isVisible());
  await (await first.held).continue();
  await settled(page);
  await draw(page, "line", UPRIGHT);
  await runAgain(page);

  const assertKept = async () => {
    await counted(page, "0 with the arrow, 1 against");
    assert.ok(await page.locator("#player").isVisible());
    assert.match((await download(page, "Events CSV")).toString(), /to_left/);
  };
  const runInVain = async () => {
    await page.locator("#conf").fill("0.7");
    await page.route(/\/jobs\?/, (route) => route.fulfill({ status: 429, json: { code: "overloaded", error: "the queue is full" } }), { times: 1 });
    await button(page, "Run it").click();
    await page.getByRole("alert").getByText("the queue is full").waitFor();
  };
  await runInVain();
  await page.locator("#conf").fill("0.6");
  assert.ok(await page.locator(".failure").isHidden());
  await runInVain();
  await assertKept();
  const poll = await holdNext(page, /\/jobs\/\w+$/);
  await button(page, "Try again").click();
  await poll.held;
  await assertKept();
  await button(page, "Cancel").click();
  await assertKept();

  await page.reload();
  await settled(page);
  await assertKept();
  assert.deepEqual([await page.getByLabel("Model").inputValue(), await page.locator("#conf").inputValue()], ["two", "0.6"]);
  assert.ok((await button(page, "Remove line 1").isVisible()) && (await page.locator("#again").isHidden()));
  const chooseForDrawing = async (file) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Draw a line").click()]);
    await chooser.setFiles(file);
  };
  await chooseForDrawing(join(folder, "one.onnx"));
  await page.getByText("That is another file").waitFor();
  await chooseForDrawing(clip);
  await page.locator("body.drawing").waitFor();
  await clickFrame(page, [[0.6, 0.02], [0.6, 0.98]]);
  const [deleted, sent] = await Promise.all([page.waitForResponse((reply) => reply.status() === 204), runAgain(page)]);
  assert.deepEqual([sent.get("model"), sent.get("conf"), sent.getAll("line").length], ["two", "0.6", 2]);
  assert.equal((await fetch(deleted.url())).status, 404);
  assert.equal(await page.locator("#counts .total").count(), 2);

  const methods = [];
  page.on("request", (request) => methods.push(request.method()));
  await upload(page, "shapes.png", testPng);
  await page.getByText("shapes.png · 960 × 640").waitFor();
  assert.ok(!methods.includes("DELETE"), "another source leaves the finished job to expire");
});

test("figures stay in view on a clean frame, can be undone, and can be drawn by keyboard", async (t) => {
  const { page, folder } = await open(t, { flags: ["--conf=0.6"] });
  // No browser plays this, so the gateway has to give the frame to draw on.
  execSync(`ffmpeg -v error -i "${rolling(folder, 0.5)}" -c:v mpeg4 clip.avi`, { cwd: folder });
  await show(page, "mask");
  await upload(page, join(folder, "clip.avi"));
  await settled(page);
  await draw(page, "line", UPRIGHT);
  assert.ok((await page.locator("#player").isVisible()) && (await page.locator("#figures .arrow").isVisible()));
  await runAgain(page);

  await startDrawing(page, "zone");
  for (const x of [0.5, 0.9]) assert.ok((await shownColour(page, x, 0.9)).every((value) => Math.abs(value - 0xdd) < 8));
  await clickFrame(page, [[0.6, 0.2], [0.9, 0.2], [0.6, 0.8], [0.9, 0.8]]);
  await page.getByText("This zone crosses itself").waitFor();
  await button(page, "Done").click();
  assert.deepEqual(await figureNames(page), ["line 1"]);
  await button(page, "Undo").click();
  await button(page, "Done").dblclick();
  assert.deepEqual(await figureNames(page), ["line 1", "zone 1"]);
  await button(page, "Remove line 1").dblclick();
  assert.deepEqual(await figureNames(page), ["zone 1"]);
  await button(page, "Undo").click();
  assert.deepEqual(await figureNames(page), ["line 1", "zone 1"]);

  const press = async (keys) => {
    for (const key of keys.split(" ")) await page.keyboard.press(key);
  };
  await button(page, "Draw a line").press("Enter");
  await page.locator("body.drawing").waitFor();
  await press("Enter Escape");
  assert.equal(await page.locator("body.drawing").count(), 0);
  await press("Enter");
  await page.locator("body.drawing").waitFor();
  await press("Enter ArrowLeft ArrowLeft Shift+ArrowUp Enter");

  await startDrawing(page, "zone");
  await clickFrame(page, [[0.1, 0.1], [0.3, 0.1], [0.3, 0.3]]);
  const { held } = await holdNext(page, /\/jobs\?/);
  await button(page, "Run it").click();
  const sent = new URL((await held).request().url()).searchParams;
  assert.deepEqual([sent.getAll("line")[1], sent.getAll("zone").length], ["line 2=240,160,216,159", 2]);
  await startDrawing(page, "line");
  assert.ok(await page.getByRole("progressbar").isVisible());
  await (await held).continue();
  await settled(page);
  assert.equal(await page.locator("#counts .total").count(), 4);
});

test("the camera keeps its counts through a second figure, a stop and a failure", async (t) => {
  const { page, stop } = await open(t, { flags: ["--conf=0.6"] });
  const moveCircle = await filmCircle(page);
  await button(page, "Live camera").click();
  await heading(page, "1 detection");
  await draw(page, "line", [[0.3, 0.02], [0.3, 0.98]]);
  await counted(page, "0 with the arrow, 0 against");
  await moveCircle(60);
  await counted(page, "0 with the arrow, 1 against");
  await draw(page, "zone", [[0.8, 0.05], [0.95, 0.05], [0.95, 0.3]]);
  await counted(page, "0 entered");

  const assertKept = async () => {
    assert.deepEqual(await page.locator("#counts .of-class").allTextContents(), ["circle: 0 with the arrow, 1 against"]);
    assert.match((await download(page, "Events CSV")).toString(), /^"time".*\n[\d.,]+"line 1","to_left",\d+,"circle",""\n$/);
    assert.match((await download(page, "Tracks CSV")).toString(), /"seconds_in_zone 1"\n1,"circle"/);
  };
  for (const render of ["cutout", "mask", "blur", "pixelate", "fill", "overlay"]) {
    await show(page, render);
    await page.locator(`#frame[data-render="${render}"]`).waitFor();
    await assertKept();
  }
  await button(page, "Stop the camera").click();
  await page.getByText("camera.jpg · 480 × 320").waitFor();
  await assertKept();
  await button(page, "Live camera").click();
  await page.getByText(/^Live · /).waitFor();
  await assertKept();
  await stop();
  await page.getByText("Camera · off").waitFor();
  assert.ok(await button(page, "Stop the camera").isHidden());
  await assertKept();
});
