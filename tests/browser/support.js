// A real Chromium and a real gateway for each test.

import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const testPng = await readFile(new URL("../../inputs/test.png", import.meta.url));

/** Starts a gateway in a new folder that holds `files`, and opens `path`. Any outside request fails the test. */
export async function open(t, { flags = [], files = {}, path = "/", ...context } = {}) {
  const folder = await mkdtemp(join(tmpdir(), "seggate-page-"));
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content);
  const gateway = spawn(process.env.SEGGATE_TEST_BINARY, ["--listen", "127.0.0.1:0", ...flags], { cwd: folder, env: {} });
  t.after(() => gateway.kill("SIGKILL") && rm(folder, { recursive: true }));
  let url;
  for await (const line of createInterface(gateway.stderr)) {
    if ((url = line.split("listening on ")[1])) break;
  }
  gateway.stderr.resume();

  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage(context);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  await page.route((target) => target.origin !== url, (route) => problems.push(route.request().url()) && route.abort());
  t.after(async () => {
    await browser.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url + path);
  return { page, folder };
}

export async function upload(page, name, buffer, mimeType = "image/png") {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.locator("#choose").press("Enter")]);
  await chooser.setFiles({ name, buffer, mimeType });
}

export const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();
