import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { download, firstAnswer, heading, inRepo, names, open, settled, show, shownColour, testPng, upload } from "./support.js";

test("upload, see, filter, download, and then a file that is no picture", async (t) => {
  const { page } = await open(t);
  let inferences = 0;
  page.on("request", (request) => (inferences += request.url().includes("/inference")));

  const [answer] = await Promise.all([page.waitForResponse(/\/inference/), upload(page, "shapes.png", testPng)]);
  const { detections } = await answer.json();
  const centre = (name) => {
    const { x1, y1, x2, y2 } = detections.find((found) => found.class_name === name).box;
    return [(x1 + x2) / 2, (y1 + y2) / 2];
  };
  await heading(page, "6 detections");
  assert.deepEqual(await names(page), ["circle", "circle", "ring", "star", "star", "triangle"]);
  assert.equal(await page.locator("#shapes path").count(), 6);
  assert.equal(await page.locator("#timings dd").count(), 5);

  await page.getByRole("slider").press("End");
  await heading(page, "Nothing found");
  assert.equal(await page.locator("#shapes path").count(), 0);
  await page.getByRole("slider").fill("0.5");
  await page.getByRole("button", { name: "circle" }).click();
  assert.deepEqual(await names(page), ["ring", "star", "star", "triangle"]);
  assert.equal(inferences, 1);

  await show(page, "cutout");
  const [cutout] = await Promise.all([page.waitForEvent("download"), page.getByText("Cut-out").click()]);
  assert.equal(cutout.suggestedFilename(), "shapes-cutout.png");
  const alphas = await page.evaluate(async ([bytes, points]) => {
    const canvas = new OffscreenCanvas(960, 640).getContext("2d");
    canvas.drawImage(await createImageBitmap(new Blob([Uint8Array.from(bytes)])), 0, 0);
    return points.map(([x, y]) => canvas.getImageData(x, y, 1, 1).data[3]);
  }, [[...(await readFile(await cutout.path()))], [centre("star"), centre("circle"), [5, 5]]]);
  assert.deepEqual(alphas, [255, 0, 0]);

  await upload(page, "notes.png", Buffer.from("these are words"));
  await page.getByRole("alert").getByText("not a supported picture").waitFor();
  assert.equal(await page.locator("#frame").isVisible(), false);
});

test("a large picture can be looked at in tiles", async (t) => {
  const { page } = await open(t);
  await page.getByText("This is the demo model").waitFor();
  const large = await page.evaluate(async (bytes) => {
    const canvas = new OffscreenCanvas(1440, 960);
    canvas.getContext("2d").drawImage(await createImageBitmap(new Blob([Uint8Array.from(bytes)])), 0, 0, 1440, 960);
    return [...new Uint8Array(await (await canvas.convertToBlob()).arrayBuffer())];
  }, [...testPng]);
  await upload(page, "large.png", Buffer.from(large));
  await heading(page, "6 detections");
  await page.getByLabel("in tiles").check();
  await page.getByText(/1440 × 960 · \d+ tiles/).waitFor();
  assert.match(await page.locator("#curl").textContent(), /tile=auto/);
});

test("a mask and its row highlight each other", async (t) => {
  const { page } = await open(t);
  await page.getByAltText("Sample: shapes").click();
  await page.locator("#list li", { hasText: "ring" }).focus();
  assert.match(await page.locator(".tag.active").textContent(), /^ring/);
  assert.equal((await page.locator("#shapes .active path").getAttribute("d")).match(/M/g).length, 2, "it has a hole");

  await page.getByRole("slider").focus();
  const { x, y, width, height } = await page.locator("#picture").boundingBox();
  await page.mouse.move(x + (520 / 960) * width, y + (160 / 640) * height);
  assert.equal(await page.locator("#list .active .name").textContent(), "triangle");
});

test("names stay text, and the curl command gives the JSON shown", async (t) => {
  const [name, label] = [`<i>it's;a,$(b) "c".png`, "<img src=x onerror=alert(1)> & 'x'"];
  const files = { "labels.txt": `circle\ntriangle\n${label}\nring\n`, [name]: testPng };
  const { page, folder } = await open(t, { files, flags: ["--labels", "labels.txt", "--format", "png"] });
  await upload(page, name, testPng);
  await page.getByRole("button", { name: "triangle" }).click();
  await page.getByRole("slider").fill("0.94");
  assert.ok((await names(page)).includes(label));
  assert.ok((await page.locator("#caption").textContent()).startsWith(name));
  assert.equal(await page.locator("#caption i, .findings img, #tags img").count(), 0);

  await page.locator("summary").click();
  const shown = JSON.parse(await page.locator("#json:not(:empty)").textContent());
  const answered = JSON.parse(execSync(`${await page.locator("#curl").textContent()} -sS`, { cwd: folder }));
  assert.ok(shown.detections.length > 0 && shown.detections.length < 5);
  assert.deepEqual(answered.detections, shown.detections);
});

test("a picture can be dropped or pasted, whatever type it claims, on a phone's width", async (t) => {
  const { page } = await open(t, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
  for (const [event, type] of [["drop", "image/png"], ["paste", "image/tiff"]]) {
    await page.evaluate(([event, type, bytes]) => {
      const data = new DataTransfer();
      data.items.add(new File([Uint8Array.from(bytes)], `${event}-${"long".repeat(30)}`, { type }));
      const make = event === "drop" ? DragEvent : ClipboardEvent;
      document.dispatchEvent(new make(event, { dataTransfer: data, clipboardData: data }));
    }, [event, type, [...testPng]]);
    await page.locator("#caption").getByText(new RegExp(`^${event}.*960 × 640`)).waitFor();
    await heading(page, "6 detections");
  }
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

test("the page says when the backend is not ready", async (t) => {
  const { page } = await open(t, { flags: ["--backend", "grpc://127.0.0.1:1", "--model", "yolo"] });
  await page.getByText(/not ready.*127\.0\.0\.1:1/).waitFor();
  assert.equal(await page.locator("#demo").isVisible(), false);
});

test("Swagger UI uploads a file, offline", async (t) => {
  const { page } = await open(t, { path: "/docs" });
  await page.getByText("Segment an uploaded picture").click();
  await page.getByRole("button", { name: "Try it out" }).click();
  for (const type of ["application/octet-stream", "multipart/form-data"]) {
    await page.getByLabel("Request content type").selectOption(type);
    await page.locator("input[type=file]").setInputFiles({ name: "a.png", mimeType: "image/png", buffer: testPng });
    const [response] = await Promise.all([page.waitForResponse(/\/inference/), page.getByText("Execute").click()]);
    assert.equal((await response.json()).detections?.length, 6, type);
  }
});

test("the page and Swagger UI can send an API key", async (t) => {
  const { page } = await open(t, { files: { "test.png": testPng }, flags: ["--inputs=.", "--api-keys=right-key"] });
  await page.getByAltText("Sample: shapes").click();
  await page.getByRole("alert").getByText("API key").waitFor();
  for (const [prompt, key] of [["needs an API key", "wrong-key"], ["was refused", "right-key"]]) {
    await page.getByLabel(prompt).fill(key);
    await page.keyboard.press("Enter");
  }
  await heading(page, "6 detections");
  assert.match(await page.locator("#curl").textContent(), /X-API-Key: \$\{API_KEY/);

  await page.getByRole("link", { name: "API" }).click();
  await page.getByRole("button", { name: "Authorize", exact: true }).click();
  await page.locator("#auth-bearer-value").fill("right-key");
  await page.getByRole("button", { name: "Apply credentials" }).first().click();
  await page.getByRole("button", { name: "Close" }).first().click();
  await page.getByText("Segment a picture from the inputs folder").click();
  await page.getByRole("button", { name: "Try it out" }).click();
  const [response] = await Promise.all([page.waitForResponse(/\/inference/), page.getByText("Execute").click()]);
  assert.equal(response.status(), 200, `${response.url()}: ${await response.text()}`);
});

test("behind nginx, Swagger UI, overlay_url and the page keep the prefix", async (t) => {
  const options = { files: { "test.png": testPng }, flags: ["--inputs=."], behindProxy: true, path: "/seg/docs" };
  const { page } = await open(t, options);
  await page.getByText("Segment a picture from the inputs folder").click();
  await page.getByRole("button", { name: "Try it out" }).click();
  const [response] = await Promise.all([page.waitForResponse(/\/inference/), page.getByText("Execute").click()]);
  assert.match(response.url(), /\/seg\/inference$/, "it sends no option that the user did not give");
  assert.equal((await fetch(new URL((await response.json()).overlay_url, page.url()))).status, 200);
  await page.locator(".live-responses-table").getByText("detections").waitFor();
  assert.equal(await page.locator(".live-responses-table .highlight-code pre span").count(), 0, "the reply is not highlighted");

  await page.goto(new URL("/seg/", page.url()).href);
  await firstAnswer(page);
  await page.getByAltText("Sample: shapes").click();
  await heading(page, "6 detections");
});

test("a restart with another model replaces the result, and cures an error", async (t) => {
  const { page, stop, start } = await open(t, { files: { "labels.txt": "a\nb\nc\nd" } });
  await page.getByAltText("Sample: shapes").click();
  await heading(page, "6 detections");
  await stop();
  await start(["--labels=labels.txt"]);
  await page.locator("#list .name").getByText("d", { exact: true }).waitFor();
  assert.equal(await page.locator("#samples").isVisible(), false);

  await stop();
  await upload(page, "other.png", testPng);
  await page.getByRole("alert").getByText("cannot be reached").waitFor();
  await start(["--labels=labels.txt"]);
  await page.getByText("other.png · 960 × 640").waitFor();
});

test("trying again takes the latest choice, and a hung gateway is given up", async (t) => {
  const { page, signal } = await open(t);
  await upload(page, "first.png", testPng);
  await heading(page, "6 detections");
  await page.route("**/static/test.png", (route) => route.fulfill({ status: 404 }), { times: 1 });
  await page.getByAltText("Sample: shapes").click();
  await page.getByRole("button", { name: "Try again" }).click();
  await page.getByText("test.png · 960 × 640").waitFor();
  const command = `${await page.locator("#curl").textContent()} -sS`;
  assert.equal(JSON.parse(execSync(command, { cwd: inRepo("") })).detections.length, 6);

  signal("SIGSTOP");
  await upload(page, "last.png", testPng);
  await page.getByRole("alert").getByText("stopped answering").waitFor();
  signal("SIGCONT");
  await page.getByText("last.png · 960 × 640").waitFor();
});

test("downloads hold what is on screen, whatever the model's defaults", async (t) => {
  for (const flag of ["--max-det=3", "--agnostic", "--class-conf=star:0.999"]) {
    const { page } = await open(t, { flags: [flag, "--conf=0.375"] });
    await upload(page, "shapes.png", testPng);
    await page.getByRole("button", { name: "circle" }).click();
    await settled(page);
    const saved = JSON.parse(await download(page, "JSON")).detections.map((found) => found.class_name);
    assert.deepEqual(saved.sort(), await names(page), flag);
    assert.ok(saved.length > 0 && !saved.includes("circle"));
    assert.equal(await page.locator("#threshold").textContent(), "0.375");
    assert.equal(await page.getByText("their own thresholds: star:0.999").isVisible(), flag.includes("star"));
    assert.equal(saved.includes("star"), !flag.includes("star"));
  }
});

test("a file may go from the disk, and each refusal says what to do", async (t) => {
  const { page, folder } = await open(t, { files: { "mine.png": testPng }, flags: ["--max-body-mib=1"] });
  await upload(page, join(folder, "mine.png"));
  await heading(page, "6 detections");
  await rm(join(folder, "mine.png"));
  assert.equal(JSON.parse(await download(page, "JSON")).detections.length, 6);

  let uploads = 0;
  page.on("request", (request) => (uploads += request.method() === "POST"));
  for (const [bytes, words] of [
    [Buffer.alloc(0), "This file is empty"],
    [Buffer.alloc(2 << 20), "the limit is 1 MiB"],
    [testPng.subarray(0, 900), "copy or download it again"],
  ]) {
    await upload(page, "bad.png", bytes);
    await page.getByRole("alert").getByText(words).waitFor();
  }
  assert.equal(uploads, 1);
});

test("a turned WebP that is named .jpg is shown as the gateway reads it", async (t) => {
  const { page } = await open(t);
  const encoded = await page.evaluate(async () => {
    const canvas = new OffscreenCanvas(64, 64).getContext("2d");
    for (const [colour, height] of [["#00f", 64], ["#f00", 32]]) Object.assign(canvas, { fillStyle: colour }).fillRect(0, 0, 64, height);
    return [...new Uint8Array(await (await canvas.canvas.convertToBlob({ type: "image/webp" })).arrayBuffer())];
  });
  // An EXIF chunk with orientation 3, which is half a turn, and its flag in the extended header.
  const exif = Buffer.from("455849461a00000049492a0008000000010012010300010000000300000000000000", "hex");
  const webp = Buffer.concat([Buffer.from(encoded), exif]);
  assert.equal(webp.toString("latin1", 12, 16), "VP8X");
  webp[20] |= 8;
  webp.writeUInt32LE(webp.length - 8, 4);
  await upload(page, "turned.jpg", webp, "image/jpeg");
  await settled(page);
  assert.ok((await shownColour(page, 0.5, 0.1))[2] > 200, "blue is on top");
});

test("the demo offers no photo, says that it cannot know one, and its labels do not cover each other", async (t) => {
  const { page } = await open(t);
  await upload(page, inRepo("inputs/astronaut.jpg"));
  await page.getByText("Whatever it finds in a photo is a mistake").waitFor();
  assert.equal(await page.getByAltText("Sample: astronaut").isVisible(), false);
  await page.getByRole("slider").fill("0.05");
  const places = await page.locator(".tag:not(.crowded)").evaluateAll((tags) => tags.map((tag) => tag.getBoundingClientRect().toJSON()));
  const areApart = (a, b) => a === b || a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
  assert.ok(places.every((one) => places.every((other) => areApart(one, other))));
  assert.ok(places.length > 1 && (await page.locator(".tag.crowded").count()) > 0);
});

test("filters outlast a change of model, the list is one tab stop, and a phone has room for its fingers", async (t) => {
  const demo = await readFile(inRepo("models/demo.onnx"));
  const files = { "one.onnx": demo, "parts-of-the-third-line.onnx": demo };
  const { page } = await open(t, { files, flags: [`--model=${Object.keys(files)}`], viewport: { width: 360, height: 740 } });
  await upload(page, "shapes.png", testPng);
  await settled(page);
  await page.getByRole("slider").fill("0.6");
  await page.locator("#list li").first().focus();
  await page.keyboard.press("ArrowDown");
  assert.equal(await page.locator('#list li[tabindex="0"]').count(), 1);
  assert.equal(await page.locator("#list li:nth-child(2).active").count(), 1);
  await page.getByRole("button", { name: "circle" }).evaluate((button) => button.click());
  assert.equal(await page.locator(".active").count(), 0, "no highlight is left behind");

  await Promise.all([page.waitForResponse(/model=parts/), page.getByLabel("Model").selectOption({ index: 1 })]);
  await settled(page);
  assert.deepEqual([await names(page), await page.getByRole("slider").inputValue()], [["ring", "star", "star", "triangle"], "0.6"]);
  assert.ok((await page.getByLabel("Model").boundingBox()).width > 250);
  const heights = await page.locator("button:visible").evaluateAll((buttons) => buttons.map((button) => button.offsetHeight));
  assert.ok(Math.min(...heights) >= 44);
});

test("a video's result plays, with its sound", async (t) => {
  const { page, folder } = await open(t, { flags: ["--api-keys=secret", "--conf=0.6"] });
  await page.getByLabel("needs an API key").fill("secret");
  await page.keyboard.press("Enter");
  await page.getByText("This is the demo model").waitFor();
  execSync(`ffmpeg -v error -loop 1 -i "${inRepo("inputs/test.png")}" -f lavfi -i sine -t 3 -s 480x320 clip.mov`, { cwd: folder });
  await upload(page, join(folder, "clip.mov"));
  await heading(page, "6 tracks");
  const played = await page.locator("#player").evaluate(async (player) => {
    await Object.assign(player, { muted: true }).play();
    await new Promise((resolve) => player.addEventListener("timeupdate", () => player.currentTime > 0.5 && resolve()));
    return [player.videoWidth, Math.round(player.duration), player.webkitAudioDecodedByteCount > 0];
  });
  assert.deepEqual(played, [480, 3, true]);
  assert.equal((await download(page, "Video")).toString("latin1", 4, 8), "ftyp");
});

test("hiding has the gateway's own defaults, however the picture was being looked at", async (t) => {
  const { page } = await open(t, { flags: ["--mask-threshold=0.9", "--class-conf=star:0.999"] });
  await upload(page, "shapes.png", testPng);
  await settled(page);
  await page.locator("#conf").fill("0.99");
  await settled(page);
  const bare = await fetch(new URL("inference?render=fill&format=png", page.url()), { method: "POST", body: testPng });
  const expected = Buffer.from(await bare.arrayBuffer());

  await page.locator("#render").selectOption("fill");
  await settled(page);
  assert.equal(await page.locator("#threshold").textContent(), "0.05");
  assert.ok((await names(page)).includes("star") && (await page.getByText("check the result").isVisible()));
  assert.ok(expected.equals(await download(page, "Filled")));
});

test("a street clip comes out with everybody blurred", async (t) => {
  const data = (path) => join(process.env.SEGGATE_TEST_DATA, path);
  const model = [`--model=${data("models/yolov8n-seg.onnx")}`, `--onnxruntime=${process.env.SEGGATE_TEST_ONNXRUNTIME}`];
  const { page, folder } = await open(t, { flags: [...model, "--classes=person"] });
  page.setDefaultTimeout(600_000);
  const [count, width, height] = [50, 768, 576];
  execSync(`ffmpeg -v error -i "${data("video/pets.avi")}" -frames:v ${count} -crf 14 street.mp4`, { cwd: folder });
  await page.locator("#render").selectOption("blur");
  await upload(page, join(folder, "street.mp4"));
  await settled(page);
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Video", exact: true }).click()]);
  assert.equal(file.suggestedFilename(), "street-blur.mp4");

  const grey = (path) => execSync(`ffmpeg -v error -i "${path}" -f rawvideo -pix_fmt gray -`, { maxBuffer: Infinity });
  const [before, after] = [join(folder, "street.mp4"), await file.path()].map(grey);
  /** How much neighbouring pixels differ in the middle of a labelled box, where the person is. */
  const detail = (frames, [frame, , left, top, across, down]) => {
    let sum = 0;
    for (let y = Math.max(0, top); y < Math.min(height, top + down); y++) {
      for (let x = Math.max(0, left + (across >> 2)); x < Math.min(width - 1, left + across - (across >> 2)); x++) {
        const at = ((frame - 1) * height + y) * width + x;
        sum += Math.abs(frames[at] - frames[at + 1]);
      }
    }
    return sum;
  };
  const rows = (await readFile(data("video/pets-truth.txt"), "utf8")).trim().split("\n");
  const boxes = rows.map((row) => row.split(",").map(Math.round)).filter(([frame]) => frame <= count);
  const sharp = boxes.filter((box) => detail(after, box) > 0.5 * detail(before, box));
  t.diagnostic(`${sharp.length} of ${boxes.length} labelled boxes are sharp`);
  assert.ok(boxes.length > 150 && sharp.length <= 0.01 * boxes.length, `${sharp.length} of ${boxes.length}`);
});
