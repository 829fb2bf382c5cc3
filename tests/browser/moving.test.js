// Videos and the camera.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { button, download, draw, heading, inRepo, open, rolling, settled, upload } from "./support.js";

/** Gives a function that says how many have been sent so far. */
function countUploads(page) {
  let uploads = 0;
  page.on("request", (request) => (uploads += request.method() === "POST"));
  return () => uploads;
}

test("a finished video stays through a change of controls and a visit to the API, and a drawn line counts", async (t) => {
  const { page, folder } = await open(t, { flags: ["--conf=0.6"] });
  const uploads = countUploads(page);
  await upload(page, rolling(folder, 3));
  await heading(page, "1 track");
  assert.equal((await download(page, "Detections")).toString().trim().split("\n").length, 30);
  await page.locator("#list li").focus();
  assert.equal(await page.locator('#list li[tabindex="0"]:focus').count(), 1);

  await page.getByRole("slider").fill("0.5");
  await draw(page, "line", [[0.5, 0.02], [0.5, 0.98]]);
  await draw(page, "zone", [[0.3, 0.3], [0.7, 0.3], [0.7, 0.95], [0.3, 0.95]]);
  assert.ok(uploads() === 1 && (await page.locator("#player").isVisible()));
  await button(page, "Run it").click();
  await page.getByText("0 with the arrow, 1 against").waitFor();
  await page.getByText("1 entered, 1 at most").waitFor();
  assert.match((await download(page, "Events CSV")).toString(), /"line 1","to_left"/);
  assert.equal((await download(page, "Tracks CSV")).toString().trim().split("\n").length, 2);

  await page.getByRole("link", { name: "API" }).click();
  await page.goBack();
  await page.getByText("0 with the arrow, 1 against").waitFor();
  assert.equal(uploads(), 2);
});

test("a running video can be cancelled, and one that hit its cap says so", async (t) => {
  const { page, folder } = await open(t, { flags: ["--max-det=2"] });
  const [submitted] = await Promise.all([page.waitForResponse(/\/jobs\?/), upload(page, rolling(folder, 100))]);
  await page.getByRole("progressbar").waitFor();
  await Promise.all([page.waitForResponse((reply) => reply.status() === 204), button(page, "Cancel").click()]);
  assert.equal((await fetch(new URL(submitted.headers().location, page.url()))).status, 404);
  assert.ok(await button(page, "Run it").isVisible());

  execSync(`ffmpeg -v error -loop 1 -i "${inRepo("inputs/test.png")}" -t 0.2 -s 480x320 six.mp4`, { cwd: folder });
  await upload(page, join(folder, "six.mp4"));
  await page.getByText("raise max_det").waitFor();
});

test("the camera starts only on a press, skips a refused frame, and hides at once", async (t) => {
  const { page, stop, start } = await open(t);
  await page.evaluate(() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    globalThis.starts = 0;
    navigator.mediaDevices.getUserMedia = (wanted) => ++globalThis.starts && open(wanted);
  });
  const starts = () => page.evaluate(() => globalThis.starts);
  await page.route(/\/inference/, (route) => route.fulfill({ status: 429, json: { error: "busy", code: "overloaded" } }), { times: 2 });
  await button(page, "Live camera").click();
  await settled(page);

  const isVeiled = await page.locator("#render").evaluate((select) => {
    Object.assign(select, { value: "fill" }).dispatchEvent(new Event("change"));
    return getComputedStyle(document.getElementById("picture")).visibility === "hidden";
  });
  assert.ok(isVeiled);
  await page.locator('#frame[data-render="fill"]:not(.veiled)').waitFor();
  for (let frame = 0; frame < 3; frame++) assert.match((await page.waitForRequest(/\/inference/)).url(), /overlay=inline/);

  await stop();
  await page.getByText("The camera is off").waitFor();
  await start([]);
  await page.waitForResponse(/\/models/);
  await sleep(500);
  assert.ok((await starts()) === 1 && (await button(page, "Stop the camera").isVisible()));
  await button(page, "Try again").click();
  await settled(page);
  await draw(page, "line", [[0.5, 0.1], [0.5, 0.9]]);
  await page.getByText(/\d+ with the arrow/).waitFor();
  assert.match((await download(page, "Events CSV")).toString(), /^"time","frame"/);
  await button(page, "Stop the camera").dblclick();
  await page.getByText(/camera.jpg · \d+/).waitFor();
  assert.equal(await starts(), 2);
});

test("the camera's tally counts a crossing once, however the box jitters", async (t) => {
  const { page } = await open(t);
  const [counts, events] = await page.evaluate(async () => {
    const { Tally } = await import("./static/tally.js");
    const zone = { kind: "zone", name: "yard", points: [[130, 0], [300, 0], [300, 200], [130, 200]] };
    const tally = new Tally([{ kind: "line", name: "door", points: [[100, 0], [100, 200]] }, zone]);
    const walk = [60, 80, 98, 103, 97, 102, 120, 140, 160];
    walk.forEach((x, time) => tally.add([{ class_name: "=1+1", box: { x1: x - 30, y1: 0, x2: x + 30, y2: 100 } }], time, 200));
    tally.add([], 20, 200);
    return [tally.counts, await tally.eventsCsv().text()];
  });
  assert.deepEqual(counts, { lines: { door: { to_right: 0, to_left: 1 } }, zones: { yard: { entered: 1, most_at_once: 1, mean_seconds: 1 } } });
  assert.match(events, /\n6,6,"door","to_left",1,"'=1\+1",""\n7,7,"yard","entry".*\n8,9,"yard","exit",1,"'=1\+1",1\n$/);
});

test("a box that the frame cuts is in a zone of the camera that ends on the last row", async (t) => {
  const { page } = await open(t);
  const entered = await page.evaluate(async () => {
    const { Tally } = await import("./static/tally.js");
    const tally = new Tally([{ kind: "zone", name: "yard", points: [[0, 100], [300, 100], [300, 199], [0, 199]] }]);
    for (const time of [0, 1]) tally.add([{ class_name: "a", box: { x1: 50, y1: 150, x2: 90, y2: 200 } }], time, 200);
    return tally.counts.zones.yard.entered;
  });
  assert.equal(entered, 1);
});

test("a line on the frame's edge shows its whole arrow, and the camera's motion goes with the job", async (t) => {
  const { page, folder } = await open(t);
  await upload(page, rolling(folder, 1));
  await settled(page);
  await draw(page, "line", [[0.1, 0.995], [0.9, 0.995]]);
  await button(page, "Draw a zone").click();
  await page.locator("body.drawing").waitFor();
  const [frame, arrow] = await Promise.all(["#figures", "#figures .arrow"].map((name) => page.locator(name).boundingBox()));
  assert.ok(arrow.height > 20 && arrow.y + arrow.height <= frame.y + frame.height + 1);
  await button(page, "Done").click();
  await page.locator("#camera-motion").selectOption("pan");
  await Promise.all([page.waitForRequest(/\/jobs\?.*camera_motion=pan/), button(page, "Run it").click()]);
});
