// The browser's camera, whose frames go through /live, and the list of the server's cameras.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";
import { button, counted, download, draw, filmCircle, heading, open, saved, settled, shownColour, startStream } from "./support.js";

test("the camera is shown live until it is stopped, with a key and behind nginx", async (t) => {
  const { page } = await open(t, { flags: ["--api-keys=a/b="], behindProxy: true, path: "/seg/" });
  await page.evaluate(() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => (globalThis.camera = await open(wanted));
  });
  await button(page, "Live camera").click();
  await page.getByText("Enter it at the top").or(page.getByText("The camera is off")).waitFor();
  await page.locator("#key").fill("a/b=");
  await button(page, "Use key").click();
  await page.locator("#key-form").waitFor({ state: "hidden" });
  const [socket] = await Promise.all([page.waitForEvent("websocket"), button(page, "Try again").click()]);
  assert.match(socket.url(), /\/seg\/live\?masks=polygon&simplify=1&overlay=none$/);
  await page.getByText(/Live · \d+ frames a second/).waitFor();
  await Promise.all([socket.waitForEvent("close"), button(page, "Stop the camera").click()]);
  await page.getByText(/camera.jpg · \d+ × \d+/).waitFor();
  assert.equal(await page.evaluate(() => globalThis.camera.active), false);
  assert.ok(await page.locator("#cameras").isHidden());
});

test("the camera starts only on a press, waits for its turn, and hides at once", async (t) => {
  const { page, stop, start } = await open(t, { flags: ["--max-videos=1", "--client-timeout=600"] });
  await page.evaluate(async () => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    globalThis.starts = 0;
    navigator.mediaDevices.getUserMedia = (wanted) => ++globalThis.starts && open(wanted);
    globalThis.other = new WebSocket(`ws://${location.host}/live`);
    await new Promise((resolve) => globalThis.other.addEventListener("open", resolve));
  });
  const starts = () => page.evaluate(() => globalThis.starts);
  await button(page, "Live camera").click();
  await page.getByText("Waiting for its turn").waitFor();
  await page.evaluate(() => globalThis.other.close());
  await settled(page);

  const isVeiled = await page.locator("#render").evaluate((select) => {
    Object.assign(select, { value: "fill" }).dispatchEvent(new Event("change"));
    return getComputedStyle(document.getElementById("picture")).visibility === "hidden";
  });
  assert.ok(isVeiled);
  await page.locator('#frame[data-render="fill"]:not(.veiled)').waitFor();

  await stop();
  await page.getByText("The camera is off").waitFor();
  await start([]);
  // The page asks for the second list only once it has acted on the first.
  await page.waitForResponse(/\/models/);
  await page.waitForResponse(/\/models/);
  assert.equal(await starts(), 1);
  await button(page, "Try again").click();
  await settled(page);
  await button(page, "Stop the camera").dblclick();
  await page.getByText(/camera.jpg · \d+/).waitFor();
  assert.equal(await starts(), 2);
});

test("the camera's counts and tables go on through a change to Fill, which hides its zone", async (t) => {
  const { page, stop } = await open(t, { flags: ["--conf=0.6"] });
  const moveCircle = await filmCircle(page);
  await button(page, "Live camera").click();
  await heading(page, "1 detection");
  await draw(page, "line", [[0.3, 0.02], [0.3, 0.98]]);
  await draw(page, "zone", [[0.36, 0.05], [0.95, 0.05], [0.95, 0.95], [0.36, 0.95]]);
  await counted(page, "0 entered");
  await moveCircle(85);
  await counted(page, "0 with the arrow, 1 against");
  await counted(page, /1 entered, 1 at most, .* 1 inside/);

  await page.locator("#render").selectOption("fill");
  await page.locator('#frame[data-render="fill"]:not(.veiled)').waitFor();
  assert.deepEqual(await shownColour(page, 0.9, 0.1), [0, 0, 0]);
  await moveCircle(-85);
  await counted(page, "1 with the arrow, 1 against");
  // Each change starts the tracks again, so the circle's ids depend on whether a frame came between the two figures.
  const [, first, second] = (await download(page, "Events CSV")).toString().match(/^"time","frame".*"line 1","to_left",(\d+),"circle".*"line 1","to_right",(\d+),"circle"/s);
  assert.ok(Number(second) > Number(first));
  const tracks = (await download(page, "Tracks CSV")).toString();
  assert.match(tracks, new RegExp(`"seconds_in_zone 1"\\n.*^${first},"circle",[\\d.]+,[\\d.]+,(?!0\\n)[\\d.]+\\n.*^${second},"circle"`, "ms"));

  const assertAllHaveLeft = async () => {
    const events = (await download(page, "Events CSV")).toString();
    assert.equal(events.match(/^[\d.]+,\d+,"zone \d","exit",\d+,"circle",[\d.]+$/gm).length, events.match(/"entry"/g).length, events);
    assert.doesNotMatch(await page.locator("#counts").textContent(), /inside/);
  };
  await draw(page, "zone", [[0.05, 0.55], [0.34, 0.55], [0.34, 0.95], [0.05, 0.95]]);
  const waitForStay = () => page.locator("#counts dt:text('zone 2') + .total").getByText(/ 1 inside/).waitFor();
  await waitForStay();
  await page.evaluate(() => {
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (message) {
      send.call(this, (globalThis.lastMessage = message));
    };
  });
  await button(page, "Stop the camera").click();
  await page.getByText("camera.jpg · 480 × 320").waitFor();
  await assertAllHaveLeft();
  assert.equal(await page.evaluate(() => globalThis.lastMessage), "end");
  assert.deepEqual(await shownColour(page, 0.9, 0.1), [0, 0, 0]);
  const { path } = await saved(page, "Filled");
  assert.equal(execSync(`ffmpeg -v error -i "${path}" -vf crop=2:2:432:32 -f rawvideo -pix_fmt gray -`)[0], 0);
  assert.match(await page.locator("#curl").textContent(), /zone=zone\+1/);
  await page.getByLabel("Hide the zones").uncheck();
  await settled(page);
  assert.ok((await shownColour(page, 0.9, 0.1))[1] > 200);

  await button(page, "Live camera").click();
  await waitForStay();
  await stop();
  await page.getByText("Camera · off").waitFor();
  await assertAllHaveLeft();
});

test("the server's cameras are listed, and what is drawn on one is TOML that the server takes", async (t) => {
  const { live, dead } = await startStream(t);
  const entry = (name, url, options = "") => `[[cameras]]\nname = "${name}"\nurl = "${url}"\n[cameras.options]\n${options}\n`;
  const settings = (options) => entry("door", live, options) + entry("yard", dead);
  const flags = ["--config=cameras.toml", "--conf=0.6", "--api-keys=secret"];
  const files = { "cameras.toml": settings(`line = ['<i>"in"=240,0,240,320']`) };
  const { page, write, stop, start } = await open(t, { flags, files });
  await page.locator("#key").fill("secret");
  await button(page, "Use key").click();
  const [door, yard] = [0, 1].map((index) => page.locator("#camera-list li").nth(index));
  await door.scrollIntoViewIfNeeded();
  await door.getByText(/^live · /).waitFor();
  await door.locator(".total").getByText(/[1-9]\d* against/).waitFor();
  await door.getByText('<i>"in"').waitFor();
  await yard.getByText("down", { exact: true }).waitFor();
  assert.ok(await yard.getByRole("button").isDisabled());

  await Promise.all([page.waitForRequest(/snapshot\.jpg\?figures=false$/), door.getByRole("button").click()]);
  await page.getByText("door · 480 × 320").waitFor();
  await draw(page, "zone", [[0.25, 0.25], [0.75, 0.25], [0.75, 0.75]]);
  const toml = await page.locator("#toml").textContent();
  assert.match(toml, /^line = \["<i>\\"in\\"=240,0,240,320"\]\nzone = \["zone 1=1\d\d,\d\d,3\d\d,\d\d,3\d\d,2\d\d"\]$/);
  await page.locator("#copy-toml").click();
  await page.locator("#copy-toml").getByText(/Copied|Selected/).waitFor();

  await stop();
  await write("cameras.toml", settings(toml));
  await start(flags);
  await door.getByText("zone 1").waitFor();
});
