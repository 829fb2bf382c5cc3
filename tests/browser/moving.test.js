// Videos.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { button, counted, download, draw, heading, inRepo, open, rolling, settled, upload } from "./support.js";

/** Gives a function that says how many jobs have been sent so far. The page may also upload the video to get a frame to draw on. */
function countUploads(page) {
  let uploads = 0;
  page.on("request", (request) => (uploads += request.method() === "POST" && request.url().includes("/jobs")));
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
  await counted(page, "0 with the arrow, 1 against");
  await counted(page, "1 entered, 1 at most");
  assert.deepEqual(await page.locator("#counts .of-class").allTextContents(), ["circle: 0 with the arrow, 1 against", "circle: 1 entered"]);
  assert.match((await download(page, "Events CSV")).toString(), /"line 1","to_left"/);
  assert.equal((await download(page, "Tracks CSV")).toString().trim().split("\n").length, 2);

  await page.getByRole("link", { name: "API" }).click();
  await page.goBack();
  await counted(page, "0 with the arrow, 1 against");
  assert.equal(uploads(), 2);
});

test("a running video shows its progress and can be cancelled, and one that hit its cap says so", async (t) => {
  const { page, folder } = await open(t, { flags: ["--max-det=2"] });
  const clip = rolling(folder, 10);
  // A fast machine finishes a short clip between two of the page's polls, so this one takes minutes anywhere.
  execSync(`ffmpeg -v error -stream_loop 300 -i "${clip}" -c copy long.mp4`, { cwd: folder });
  const [submitted] = await Promise.all([page.waitForResponse(/\/jobs\?/), upload(page, join(folder, "long.mp4"))]);
  await page.getByText(/^Frame \d+/).waitFor();
  await page.getByRole("progressbar").waitFor();
  await Promise.all([page.waitForResponse((reply) => reply.status() === 204), button(page, "Cancel").click()]);
  assert.equal((await fetch(new URL(submitted.headers().location, page.url()))).status, 404);
  assert.ok(await button(page, "Run it").isVisible());

  execSync(`ffmpeg -v error -loop 1 -i "${inRepo("inputs/test.png")}" -t 0.2 -s 480x320 six.mp4`, { cwd: folder });
  await upload(page, join(folder, "six.mp4"));
  await page.getByText("raise max_det").waitFor();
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
