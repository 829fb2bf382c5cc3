// Swagger UI's forms for the routes that take a file.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { open, testPng } from "./support.js";

const [FORM, WHOLE_BODY] = ["multipart/form-data", "application/octet-stream"];
const picture = { name: "a.png", mimeType: "image/png", buffer: testPng };

/** Opens the form of a POST to `path`, ready to be filled in. */
async function tryOut(page, path) {
  const form = page.locator(".opblock-post").filter({ has: page.locator(`[data-path="${path}"]`) });
  await form.locator(".opblock-summary-control").click();
  await form.getByRole("button", { name: "Try it out" }).click();
  return form;
}

async function execute(form) {
  const reply = form.page().waitForResponse((response) => response.request().method() === "POST");
  const [response] = await Promise.all([reply, form.getByRole("button", { name: "Execute" }).click()]);
  return response;
}

/** The report of the picture's job that `response` has accepted. */
async function reportOf(response) {
  assert.equal(response.status(), 202, await response.text());
  const get = async (path) => (await fetch(new URL(path, response.url()))).json();
  for (;;) {
    const job = await get(response.headers().location);
    assert.notEqual(job.state, "failed", job.error);
    if (job.state === "done") return get(job.lines_url);
    await sleep(50);
  }
}

test("Swagger's form for /jobs has a file button, and makes no job without a file", async (t) => {
  const { page } = await open(t, { path: "/docs" });
  const form = await tryOut(page, "/jobs");
  await form.locator("input[type=file]").waitFor();
  assert.equal(await form.locator("textarea").count(), 0);
  for (const type of [FORM, WHOLE_BODY]) {
    await form.getByLabel("Request content type").selectOption(type);
    const refusal = await execute(form);
    assert.equal(refusal.status(), 400, type);
    assert.match((await refusal.json()).error, /give a file_id or a url, or POST the file/);
    await form.locator("input[type=file]").setInputFiles(picture);
    assert.equal((await reportOf(await execute(form))).detections.length, 6, type);
  }
});

test("Swagger's form for /jobs takes a file_id in place of a file", async (t) => {
  const { page } = await open(t, { files: { "shapes.png": testPng }, flags: ["--inputs=."], path: "/docs" });
  const form = await tryOut(page, "/jobs");
  await form.getByPlaceholder("file_id").fill("shapes.png");
  for (const type of [FORM, WHOLE_BODY]) {
    await form.getByLabel("Request content type").selectOption(type);
    const report = await reportOf(await execute(form));
    assert.deepEqual([report.request_info.file_id, report.detections.length], ["shapes.png", 6], type);
  }
});

test("Swagger's upload forms take a url in place of a file", async (t) => {
  const { page } = await open(t, { path: "/docs" });
  // This gateway may fetch from no host, so its refusal shows that it has taken the address as the file.
  const address = new URL("/static/test.png", page.url()).href;
  for (const path of ["/inference", "/inference/batch", "/video", "/jobs"]) {
    const form = await tryOut(page, path);
    const row = form.locator('[data-param-name="url"]');
    if (path === "/inference/batch") await row.getByRole("button", { name: "Add string item" }).click();
    await row.getByRole("textbox").fill(address);
    for (const type of path === "/inference/batch" ? [FORM] : [FORM, WHOLE_BODY]) {
      await form.getByLabel("Request content type").selectOption(type);
      const reply = await (await execute(form)).json();
      assert.deepEqual((reply.results ?? [reply]).map(({ code }) => code), ["url_not_allowed"], `${path} as ${type}`);
    }
    await form.locator(".opblock-summary-control").click();
  }
});

test("Swagger UI fits a phone's screen", async (t) => {
  const { page } = await open(t, { path: "/docs", viewport: { width: 390, height: 800 }, isMobile: true });
  await page.getByText("Submit a video or a large picture").waitFor();
  assert.equal(await page.locator("html").evaluate((root) => root.clientWidth), 390);
  await execute(await tryOut(page, "/jobs"));
  assert.equal(await page.locator("html").evaluate((root) => root.scrollWidth), 390);
});
