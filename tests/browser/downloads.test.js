// Every download, under every value of Show, against what the screen has.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { button, download, draw, heading, holdNext, inRepo, names, open, runAgain, saved, settled, show, shownColour, testPng, upload } from "./support.js";

const PICTURE_BUTTONS = { overlay: "Overlay", cutout: "Cut-out", mask: "Mask ids", blur: "Blurred", pixelate: "Pixelated", fill: "Filled" };
const CLASSES = ["circle", "triangle", "star", "ring"];

const offered = (page) => page.locator("#offers button").allTextContents();
const noteBeside = (page, label) => page.locator("#offers .buttons", { has: button(page, label) }).locator(".note").textContent();
const linesOf = (file) => file.toString().trim().split("\n");
const largestDifference = (one, other) => Math.max(...one.map((value, index) => Math.abs(value - other[index])));

/** Gives a function from a pixel of the file's first frame to its red, green and blue. */
function pixelsOf(path, width) {
  const bytes = execSync(`ffmpeg -v error -i "${path}" -frames:v 1 -f rawvideo -pix_fmt rgb24 -`, { maxBuffer: Infinity });
  return (x, y) => [...bytes.subarray(3 * (Math.round(y) * width + Math.round(x))).subarray(0, 3)];
}

/** The listed objects in their order, with the boxes and the colours that the page draws. */
const listed = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll("#list li")].map((row) => {
      row.dispatchEvent(new Event("pointerenter"));
      const { x, y, width, height } = document.querySelector("#shapes .active rect").getBBox();
      row.dispatchEvent(new Event("pointerleave"));
      const colour = [1, 3, 5].map((at) => parseInt(row.style.getPropertyValue("--colour").slice(at, at + 2), 16));
      return { name: row.querySelector(".name").textContent, score: row.querySelector(".score").textContent, box: [x, y, width, height], colour };
    }),
  );

/** The mean difference between a saved picture and the page's own, over all channels. The page shows some renders as JPEG. */
const differenceFromScreen = async (page, path) =>
  page.locator("#picture").evaluate(async (picture, base64) => {
    await picture.decode();
    const file = await createImageBitmap(new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]));
    const [one, other] = [picture, file].map((source) => {
      const canvas = new OffscreenCanvas(960, 640).getContext("2d");
      canvas.drawImage(source, 0, 0);
      return canvas.getImageData(0, 0, 960, 640).data;
    });
    return one.reduce((sum, value, index) => sum + Math.abs(value - other[index]), 0) / one.length;
  }, await readFile(path, "base64"));

/** The classes of what hiding finds in the sample apart from triangles. With no margin, it takes no look in the mirror. */
async function foundWithoutMirror(page, render) {
  const reply = await fetch(new URL(`inference?render=${render}&margin=0&overlay=none&classes=circle,star,ring`, page.url()), { method: "POST", body: testPng });
  return (await reply.json()).detections.map((found) => found.class_name);
}

test("each download of a picture holds what is on screen, under every value of Show", async (t) => {
  // Serving finds fewer shapes than hiding does, and would colour them otherwise than the page.
  const { page } = await open(t, { flags: ["--conf=0.94", "--color-by=instance"] });
  await upload(page, "shapes.png", testPng);
  await button(page, "triangle").click();

  const [original, looks] = [pixelsOf(inRepo("inputs/test.png"), 960), new Set()];
  for (const [render, label] of Object.entries(PICTURE_BUTTONS)) {
    await show(page, render);
    await settled(page);
    const isHiding = ["blur", "pixelate", "fill"].includes(render);
    const objects = await listed(page);
    const classes = objects.map(({ name }) => name);
    assert.ok(!classes.includes("triangle") && (isHiding ? classes.length > 5 : classes.length === 3), `${render}: ${classes}`);
    assert.deepEqual(await offered(page), [label, "JSON", "YOLO labels", "COCO", "GeoJSON"]);

    const { path } = await saved(page, label);
    const pixel = pixelsOf(path, 960);
    if (render === "overlay") {
      for (const { box: [x, y, , height], colour } of objects) {
        const nearEdge = [-1, 0, 1].map((offset) => largestDifference(pixel(x + offset, y + 0.1 * height), colour));
        assert.ok(Math.min(...nearEdge) < 8, `a box has the colour ${colour}`);
      }
    } else assert.ok((await differenceFromScreen(page, path)) < 1.5, render);
    // Hiding may also take the triangle for another class.
    const onTriangle = { overlay: original(520, 160), cutout: [0, 0, 0], mask: [0, 0, 0] }[render];
    if (onTriangle) assert.deepEqual(pixel(520, 160), onTriangle, `the class that is off is not in the ${render}`);
    looks.add(await readFile(path, "base64"));
    if (render === "mask") {
      assert.deepEqual(objects.map(({ box: [x, y, width, height] }) => pixel(x + width / 2, y + height / 2)[0]), [1, 2, 3]);
      assert.match(await noteBeside(page, label), /looks black/);
    }

    const { detections } = JSON.parse(await download(page, "JSON"));
    assert.deepEqual(detections.map((found) => [found.class_name, found.confidence.toFixed(2)]), objects.map(({ name, score }) => [name, score]));
    const coco = JSON.parse(await download(page, "COCO"));
    const labelled = {
      yolo: linesOf(await download(page, "YOLO labels")).map((line) => CLASSES[parseInt(line)]),
      coco: coco.map((found) => CLASSES[found.category_id - 1]),
      geojson: JSON.parse(await download(page, "GeoJSON")).features.map(({ properties }) => properties.class_name),
    };
    assert.deepEqual([labelled.yolo, labelled.geojson], [labelled.coco, labelled.coco], render);
    if (isHiding) {
      assert.match(await noteBeside(page, "COCO"), /mirror/);
      assert.deepEqual(labelled.coco, await foundWithoutMirror(page, render));
    } else {
      assert.deepEqual(labelled.coco, classes);
      assert.ok(coco.every(({ bbox }, index) => largestDifference(bbox, objects[index].box) < 0.1));
    }
  }
  assert.equal(looks.size, 6);
});

test("each download of a video holds what is on screen, under every value of Show", async (t) => {
  const { page, folder } = await open(t, { flags: ["--conf=0.6"], files: { "test.png": testPng } });
  execSync("ffmpeg -v error -loop 1 -r 5 -i test.png -t 1 -s 480x320 -pix_fmt yuv420p six.mp4", { cwd: folder });
  await upload(page, join(folder, "six.mp4"));
  await heading(page, "6 tracks");
  await button(page, "triangle").click();
  await draw(page, "zone", [[0.02, 0.7], [0.55, 0.7], [0.55, 0.98], [0.02, 0.98]]);

  const looks = new Set();
  for (const render of Object.keys(PICTURE_BUTTONS)) {
    await show(page, render);
    await runAgain(page);
    assert.deepEqual(await offered(page), ["Video", "Detections", "Events CSV", "Tracks CSV"]);
    const tracks = await names(page);
    assert.deepEqual(tracks.map((name) => name.split(" ")[0]), ["circle", "circle", "ring", "star", "star"], render);

    const { path } = await saved(page, "Video");
    const pixel = pixelsOf(path, 480);
    // These lie well inside the ring, the triangle and the background.
    for (const [x, y] of [[0.85, 0.64], [0.54, 0.25], [0.95, 0.3]]) {
      const [inFile, onScreen] = [pixel(480 * x + 2, 320 * y + 2), await shownColour(page, x, y, "#player")];
      assert.ok(largestDifference(inFile, onScreen) < 30, `${render}: ${inFile} and ${onScreen}`);
    }
    looks.add(await readFile(path, "base64"));

    const detections = linesOf(await download(page, "Detections")).flatMap((line) => JSON.parse(line).detections);
    assert.deepEqual([...new Set(detections.map((found) => `${found.class_name} ${found.track_id}`))].sort(), tracks);
    const trackRows = linesOf(await download(page, "Tracks CSV")).slice(1).map((row) => row.replaceAll('"', "").split(","));
    assert.deepEqual(trackRows.map(([id, name]) => `${name} ${id}`).sort(), tracks);
    const entries = linesOf(await download(page, "Events CSV")).filter((row) => row.includes("entry"));
    assert.deepEqual(entries.map((row) => `${row.match(/circle|star/)}: 1 entered`).sort(), await page.locator("#counts .of-class").allTextContents());
    assert.equal(entries.length, 2);
  }
  assert.equal(looks.size, 6);
});

test("a result and its downloads outlast an outage, a double click saves once, and the command works as pasted", async (t) => {
  const flags = ["--api-keys=s3cret"];
  const { page, folder, stop, start } = await open(t, { flags, files: { "a.png": testPng }, permissions: ["clipboard-read"] });
  await page.locator("#key").fill("s3cret");
  await button(page, "Use key").click();
  await page.getByText("This is the demo model").waitFor();
  await upload(page, "a.png", testPng);
  await button(page, "star").click();

  const files = [];
  page.on("download", (file) => files.push(file.suggestedFilename()));
  await button(page, "JSON").dblclick();
  const { held } = await holdNext(page, /format=coco/);
  await button(page, "COCO").press("Enter");
  await button(page, "COCO").press("Enter");
  await Promise.all([page.waitForEvent("download", (file) => file.suggestedFilename().includes("coco")), (await held).continue()]);
  await saved(page, "GeoJSON");
  assert.deepEqual(files, ["a-seg.json", "a-coco.json", "a.geojson"]);

  await stop();
  await button(page, "COCO").click();
  const refusal = await page.locator("#download-error:visible").textContent();
  assert.ok(refusal.startsWith("a-coco.json was not saved") && !refusal.includes("again"), refusal);
  await show(page, "blur");
  await page.getByRole("alert").getByText("tries again as soon as it can. The result above is that of the earlier settings").waitFor();
  assert.ok((await page.locator("#picture").isVisible()) && (await button(page, "Overlay").isDisabled()));
  assert.deepEqual(await names(page), ["circle", "circle", "ring", "triangle"]);
  assert.equal(JSON.parse(await download(page, "JSON")).detections.length, 4);
  await start(flags);
  await settled(page);

  const shown = await page.locator("#curl").textContent();
  assert.ok(!shown.includes("s3cret") && shown.includes("class_conf=star:1") && !shown.includes("circle"), shown);
  const shell = (command, env) => execSync(`${command} -s`, { cwd: folder, env: { PATH: process.env.PATH, ...env }, stdio: "pipe" });
  assert.throws(() => shell(shown), /API_KEY/);
  assert.throws(() => shell(shown, { API_KEY: "wrong" }));
  await assert.rejects(readFile(join(folder, "blur.png")));
  await button(page, "Copy with my key").click();
  shell(await page.evaluate(() => navigator.clipboard.readText()));
  assert.ok((await readFile(join(folder, "blur.png"))).equals(await download(page, "Blurred")));
});
