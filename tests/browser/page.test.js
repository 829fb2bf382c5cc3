import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { heading, open, testPng, upload } from "./support.js";

const names = async (page) => (await page.locator("#list .name").allTextContents()).sort();

test("upload, see, filter, download, and then a file that is no picture", async (t) => {
  const { page } = await open(t);
  await page.getByText("This is the demo model").waitFor();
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

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Cut-out").click()]);
  assert.equal(download.suggestedFilename(), "shapes-cutout.png");
  const alphas = await page.evaluate(async ([bytes, points]) => {
    const canvas = new OffscreenCanvas(960, 640).getContext("2d");
    canvas.drawImage(await createImageBitmap(new Blob([Uint8Array.from(bytes)])), 0, 0);
    return points.map(([x, y]) => canvas.getImageData(x, y, 1, 1).data[3]);
  }, [[...(await readFile(await download.path()))], [centre("star"), centre("circle"), [5, 5]]]);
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
  assert.match(await page.locator("#curl").textContent(), /X-API-Key: \$API_KEY/);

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
