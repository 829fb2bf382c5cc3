// Blur, Pixelate and Fill: what they hide, what they count, and what their downloads hold.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import {
  button, clickFrame, download, draw, heading, inRepo, open, rolling, runAgain, saved, settled, show, shownColour, startDrawing, testPng, upload,
} from "./support.js";

const CORNER = [[0.02, 0.02], [0.2, 0.02], [0.2, 0.2], [0.02, 0.2]];
const ON_SCREEN = "#hiding-warning:visible";
const AT_DOWNLOADS = "#download-warning:visible";

async function inferred(page, query) {
  const reply = await fetch(new URL(`inference?${query}`, page.url()), { method: "POST", body: testPng });
  return Buffer.from(await reply.arrayBuffer());
}

async function openClip(t, render, flags = []) {
  const { page, folder } = await open(t, { flags });
  const clip = rolling(folder, 0.3);
  await show(page, render);
  await upload(page, clip);
  await settled(page);
  return { page, clip };
}

/** Whether the downloaded video's first frame is black inside CORNER. */
async function isCornerFilled(page) {
  const { path } = await saved(page, "Video");
  return execSync(`ffmpeg -v error -i "${path}" -frames:v 1 -vf crop=2:2:48:32 -f rawvideo -pix_fmt gray -`)[0] < 40;
}

test("a confidence that was set for hiding is not in force once it is out of view", async (t) => {
  const { page } = await open(t, { flags: ["--render=fill"] });
  await upload(page, "shapes.png", testPng);
  await settled(page);
  await page.locator("#conf").fill("1");
  await heading(page, "Nothing found");
  await show(page, "overlay");
  await heading(page, "6 detections");
  assert.ok((await download(page, "Overlay")).equals(await inferred(page, "render=overlay&format=png")));
  await show(page, "fill");
  await settled(page);
  assert.ok((await download(page, "Filled")).equals(await inferred(page, "render=fill&format=png")));
});

test("after a reload, Blur withholds the sharp video and runs it anew", async (t) => {
  const { page, clip } = await openClip(t, "overlay");
  await page.reload();
  await settled(page);
  await show(page, "blur");
  assert.ok(await button(page, "Video").isDisabled());
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Choose it again and run it").click()]);
  const [request] = await Promise.all([page.waitForRequest(/\/jobs\?/), chooser.setFiles(clip)]);
  assert.match(request.url(), /render=blur/);
  await settled(page);
  assert.equal((await saved(page, "Video")).name, "clip-blur.mp4");
});

test("a hidden video is withheld until a new zone is in it, and a reload keeps its settings", async (t) => {
  // The server's figures have the names that the page would choose first.
  const { page } = await openClip(t, "fill", ["--zone=zone 1=380,250,480,250,480,320,380,320", "--line=line 1=240,0,240,320"]);
  await page.getByText("lines or zones of its own").waitFor();
  await page.getByText("only what is counted is listed").waitFor();
  await startDrawing(page, "zone");
  await clickFrame(page, CORNER);
  assert.ok(await button(page, "Video").isDisabled());
  await button(page, "Done").click();
  assert.ok(await button(page, "Video").isDisabled());
  await draw(page, "line", [[0.6, 0.02], [0.6, 0.98]]);
  await runAgain(page);
  assert.deepEqual(await page.locator("#counts dt").allTextContents(), ["line 1", "line 2", "zone 1", "zone 2"]);
  assert.ok((await shownColour(page, 0.9, 0.9, "#player"))[0] < 40);
  await page.reload();
  await settled(page);
  assert.equal(await page.locator("#render").inputValue(), "fill");
  assert.ok(await isCornerFilled(page));
});

test("a zone can count without being hidden", async (t) => {
  const { page } = await openClip(t, "overlay");
  assert.ok(await page.getByLabel("Hide the zones").isHidden());
  await show(page, "fill");
  await draw(page, "zone", CORNER);
  await page.getByLabel("Hide the zones").uncheck();
  await runAgain(page);
  assert.match(await page.locator("#counts").textContent(), /zone 1\d+ entered/);
  assert.equal(await isCornerFilled(page), false);
});

test("the sound can be left out of a video", async (t) => {
  const { page, folder } = await open(t);
  execSync(`ffmpeg -v error -loop 1 -i "${inRepo("inputs/test.png")}" -f lavfi -i sine -t 0.2 -s 240x160 talk.mov`, { cwd: folder });
  const streams = async () => execSync(`ffprobe -v error -show_entries stream=codec_type -of csv=p=0 "${(await saved(page, "Video")).path}"`).toString();
  await upload(page, join(folder, "talk.mov"));
  await settled(page);
  assert.match(await streams(), /audio/);
  await page.getByLabel("Leave the sound out").check();
  assert.ok(await button(page, "Video").isDisabled());
  await runAgain(page);
  assert.doesNotMatch(await streams(), /audio/);
});

test("counts under Blur equal those under Overlay", async (t) => {
  const { page, folder } = await open(t, { flags: ["--conf=0.6"] });
  await upload(page, rolling(folder, 3));
  await settled(page);
  await draw(page, "line", [[0.5, 0.02], [0.5, 0.98]]);
  await draw(page, "zone", [[0.3, 0.3], [0.7, 0.3], [0.7, 0.95], [0.3, 0.95]]);
  await runAgain(page);
  const counts = () => page.locator("#counts .total").allTextContents();
  const underOverlay = await counts();
  assert.equal(underOverlay[0], "0 with the arrow, 1 against");
  await show(page, "blur");
  assert.equal((await runAgain(page)).get("conf"), null);
  assert.deepEqual(await counts(), underOverlay);
});

test("hiding a picture with the demo is warned of, on screen and at a download", async (t) => {
  const { page } = await open(t);
  await page.getByAltText("Sample: shapes").click();
  await settled(page);
  assert.equal(await page.locator(`${ON_SCREEN}, ${AT_DOWNLOADS}`).count(), 0);
  await show(page, "blur");
  for (const place of [ON_SCREEN, AT_DOWNLOADS]) assert.match(await page.locator(place).textContent(), /Do not publish/);
});

test("hiding a video or the camera with the demo is warned of", async (t) => {
  const { page } = await openClip(t, "blur");
  assert.equal(await page.locator(`${ON_SCREEN}, ${AT_DOWNLOADS}`).count(), 2);
  await button(page, "Live camera").click();
  await page.getByText(/Live · /).waitFor();
  assert.equal(await page.locator(ON_SCREEN).count(), 1);
});
