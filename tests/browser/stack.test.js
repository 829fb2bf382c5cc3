// The page before a real Triton and a real bucket. tests/api/browser/stack.rs starts both, and points the gateway at them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { download, open, settled, upload } from "./support.js";

test("a video job runs before Triton and a bucket", async (t) => {
  const { page } = await open(t);
  await upload(page, process.env.SEGGATE_TEST_CLIP);
  await settled(page);
  const probe = ["-v", "error", "-select_streams", "v", "-count_frames", "-show_entries", "stream=width,height,nb_read_frames", "-of", "csv=p=0", "-"];
  assert.equal(execFileSync("ffprobe", probe, { input: await download(page, "Video") }).toString().trim(), "480,320,12");
});
