// A real Chromium and a real gateway for each test. With FIREFOX set to its path, that browser is used.

import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium, firefox } from "playwright-core";

export const inRepo = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const testPng = await readFile(inRepo("inputs/test.png"));

async function startGateway(folder, address, flags) {
  const gateway = spawn(process.env.SEGGATE_TEST_BINARY, ["--listen", address, ...flags, ...(process.env.SEGGATE_TEST_FLAGS?.split(" ") ?? [])], { cwd: folder, env: {} });
  for await (const line of createInterface(gateway.stderr)) {
    if ((gateway.url = line.split("listening on ")[1])) break;
  }
  gateway.stderr.resume();
  return gateway;
}

/**
 * A port that stays free while its server is down: it lies below those that the system hands out, and those of tests/api.
 * The UDP port of the same number is held until this process ends, which keeps the page's other tests from choosing it.
 */
async function freePort() {
  const isBound = (socket) => once(socket, "listening").then(() => true, () => false);
  for (let port = 15_000; port < 21_000; port++) {
    const claim = createSocket("udp4").unref();
    if (!(await isBound(claim.bind(port, "127.0.0.1")))) continue;
    const probe = createServer().listen(port, "127.0.0.1");
    if (await isBound(probe)) return once(probe.close(), "close").then(() => port);
  }
  assert.fail("no port is free");
}

/** Resolves once the process has ended, and so writes no more. */
const kill = async (child) => child.kill("SIGKILL") && once(child, "exit");

/** A real nginx that offers the gateway under /seg/. Gives its address. */
async function startProxy(t, folder, gateway) {
  const port = await freePort();
  const settings = await readFile(inRepo("tests/clients/prefix.conf"), "utf8");
  await writeFile(join(folder, "nginx.conf"), settings.replace("PORT", port).replace("GATEWAY", gateway.url));
  const nginx = spawn("nginx", ["-e", "stderr", "-c", "nginx.conf", "-p", folder], { stdio: "ignore" });
  t.after(() => nginx.kill("SIGKILL"));
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(url).catch(() => assert.equal(nginx.exitCode, null)))) await sleep(20);
  return url;
}

/** The first answer about the models puts a notice above the buttons, which could move one away in the middle of a click. */
export const firstAnswer = (page) => page.locator("#model option, #key-form:not([hidden])").first().waitFor({ state: "attached" });

/** Starts a gateway in a new folder that holds `files`, and opens `path`. Any outside request fails the test. */
export async function open(t, { flags = [], files = {}, path = "/", behindProxy = false, ...context } = {}) {
  const folder = await mkdtemp(join(tmpdir(), "seggate-page-"));
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content);
  let gateway = await startGateway(folder, `127.0.0.1:${await freePort()}`, flags);
  t.after(() => kill(gateway).then(() => rm(folder, { recursive: true })));
  const url = behindProxy ? await startProxy(t, folder, gateway) : gateway.url;

  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
  const args = ["--disable-gpu", "--disable-quic", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"];
  const { FIREFOX: firefoxPath } = process.env;
  const browser = await (firefoxPath ? firefox.launch({ channel: "moz-firefox", executablePath: firefoxPath }) : chromium.launch({ executablePath, args }));
  const page = await browser.newPage(context);
  page.setDefaultTimeout(120_000);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  await page.route((target) => target.origin !== url, (route) => problems.push(route.request().url()) && route.abort());
  t.after(async () => {
    await browser.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url + path);
  if (path.endsWith("/")) await firstAnswer(page);

  const signal = (name) => gateway.kill(name);
  const stop = () => Promise.all([once(gateway, "exit"), signal("SIGKILL")]);
  const start = async (newFlags) => (gateway = await startGateway(folder, new URL(gateway.url).host, newFlags));
  const write = (name, content) => writeFile(join(folder, name), content);
  return { page, folder, write, signal, stop, start };
}

export async function upload(page, name, buffer, mimeType = "image/png") {
  const file = buffer ? { name, buffer, mimeType } : name;
  // Under Playwright, Firefox opens an input's file dialogue only once.
  if (process.env.FIREFOX) return page.locator("#file").setInputFiles(file);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.locator("#choose").press("Enter")]);
  await chooser.setFiles(file);
}

export const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

export const names = async (page) => (await page.locator("#list .name").allTextContents()).sort();

/** Waits until the page's run has put its result on screen. */
export const settled = (page) => page.locator('body[data-state="done"]').waitFor();

export const show = (page, render) => page.locator("#render").selectOption(render);

/** Waits until a line or a zone has this total. */
export const counted = (page, text) => page.locator("#counts .total").getByText(text).waitFor();

export const button = (page, name) => page.getByRole("button", { name, exact: true });

/** Gives the name that the page suggests for the file, and where the file lies. */
export async function saved(page, label) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, label).click()]);
  return { name: file.suggestedFilename(), path: await file.path() };
}

export const download = async (page, label) => readFile((await saved(page, label)).path);

/** Presses Run it, waits for the result, and gives the options that the job was sent with. */
export async function runAgain(page) {
  const [request] = await Promise.all([page.waitForRequest(/\/jobs\?/), button(page, "Run it").click()]);
  await settled(page);
  return new URL(request.url()).searchParams;
}

/** Keeps the next request that matches from leaving the browser. `held` resolves with its route, which can let it go on. */
export async function holdNext(page, pattern) {
  let hold;
  const held = new Promise((resolve) => (hold = resolve));
  await page.route(pattern, hold, { times: 1 });
  return { held };
}

/** The ring of the sample rolls from the left to the right, through the middle of the frame. */
export function rolling(folder, seconds) {
  const graph = `color=0xdddddd:s=480x320:r=10[ground];[0]crop=240:240:240:340,scale=120:120[ring];[ground][ring]overlay=20+320*t/${seconds}:100`;
  execSync(`ffmpeg -v error -loop 1 -i "${inRepo("inputs/test.png")}" -filter_complex "${graph}" -t ${seconds} -pix_fmt yuv420p clip.mp4`, { cwd: folder });
  return join(folder, "clip.mp4");
}

/** A real RTSP server. A shape rolls again and again at its address `live`, and nothing is sent to `dead`. */
export async function startStream(t) {
  const [folder, port] = [await mkdtemp(join(tmpdir(), "seggate-stream-")), await freePort()];
  const others = ["rtmp", "hls", "webrtc", "srt"].map((protocol) => `${protocol}: false\n`).join("");
  await writeFile(join(folder, "mediamtx.yml"), `rtspAddress: 127.0.0.1:${port}\nrtspTransports: [tcp]\n${others}paths: {all_others: }\n`);
  const server = spawn(inRepo(".venv/mediamtx/bin/mediamtx"), ["mediamtx.yml"], { cwd: folder });
  t.after(() => server.kill("SIGKILL") && rm(folder, { recursive: true }));
  for await (const line of createInterface(server.stdout)) if (line.includes("[RTSP]")) break;
  server.stdout.resume();
  const [live, dead] = ["live", "dead"].map((path) => `rtsp://127.0.0.1:${port}/${path}`);
  const coding = ["-c:v", "libx264", "-preset", "ultrafast", "-g", "5", "-f", "rtsp", "-rtsp_transport", "tcp"];
  const camera = spawn("ffmpeg", ["-re", "-stream_loop", "-1", "-i", rolling(folder, 4), ...coding, live], { stdio: "ignore" });
  t.after(() => camera.kill("SIGKILL"));
  return { live, dead };
}

/** Clicks the frame at these shares of its sides. */
export async function clickFrame(page, points) {
  for (const [x, y] of points) {
    const { width, height } = await page.locator("#figures").boundingBox();
    await page.locator("#figures").click({ position: { x: x * width, y: y * height } });
  }
}

export async function startDrawing(page, kind) {
  await button(page, `Draw a ${kind}`).click();
  await page.locator("body.drawing").waitFor();
}

export async function draw(page, kind, points) {
  await startDrawing(page, kind);
  await clickFrame(page, points);
  if (kind === "zone") await button(page, "Done").click();
}

/** The red, green and blue that the page's picture, or its player, has at these shares of its sides. */
export const shownColour = (page, x, y, id = "#picture") =>
  page.locator(id).evaluate(async (picture, [x, y]) => {
    // A picture or a video has no pixels until it is decoded, and the camera may replace its picture meanwhile.
    while (!(picture.complete ?? picture.readyState >= picture.HAVE_CURRENT_DATA)) await new Promise(requestAnimationFrame);
    const canvas = new OffscreenCanvas(100, 100).getContext("2d");
    canvas.drawImage(picture, 0, 0, 100, 100);
    return [...canvas.getImageData(100 * x, 100 * y, 1, 1).data.slice(0, 3)];
  }, [x, y]);

/**
 * Makes the camera show one of the sample's circles on grey, 100 pixels wide and around x = 117. Gives a function that moves it by a multiple of 5 pixels.
 * A live frame's time is its arrival, so the tracker expects the circle to have gone on during a stall. At 50 pixels a second, it is always within reach.
 */
export async function filmCircle(page) {
  await page.evaluate(async (bytes) => {
    const sample = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
    const canvas = Object.assign(document.createElement("canvas"), { width: 480, height: 320 });
    const context = Object.assign(canvas.getContext("2d"), { fillStyle: "#ddd" });
    globalThis.circleLeft = 55;
    setInterval(() => {
      context.fillRect(0, 0, 480, 320);
      context.drawImage(sample, 240, 340, 240, 240, globalThis.circleLeft, 100, 120, 120);
    }, 30);
    navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
  }, [...testPng]);
  return (pixels) =>
    page.evaluate(async (pixels) => {
      const nextFrame = () => new Promise((resolve) => document.getElementById("picture").addEventListener("load", resolve, { once: true }));
      for (let moved = 0; moved < Math.abs(pixels); moved += 5) {
        globalThis.circleLeft += 5 * Math.sign(pixels);
        await Promise.all([nextFrame(), new Promise((resolve) => setTimeout(resolve, 100))]);
      }
    }, pixels);
}
