"""How time and memory grow with the picture, each case on a fresh gateway."""

import io
import json
import time

import harness
from PIL import Image

CASES = [
    ((1265, 949), "masks=rle"),
    ((4000, 3000), "masks=rle"),
    ((12648, 9486), "masks=rle"),
    ((4000, 3000), "masks=rle&conf=0.001"),
]


def main() -> None:
    args, port = harness.parser(__doc__).parse_args(), harness.free_port()
    with harness.triton(port, f"yolo={args.model.resolve()},names,replay"):
        for (width, height), query in CASES:
            picture = harness.jpeg(args.photo, width, height)
            with harness.gateway(port, "--model=yolo") as gateway:
                replies = [gateway.request(f"/inference?{query}", picture) for _ in range(5)]
                masks = len(json.loads(replies[-1][1])["detections"])
                cost = f"{gateway.cpu_seconds() * 1000 / len(replies):.0f} ms of CPU, {gateway.mebibytes('VmHWM')} MiB"
                print(f"{width * height / 1e6:.1f} MP, {masks} masks: {cost} at the peak")

        Image.new("1", (30_000, 30_000)).save(bomb := io.BytesIO(), "PNG")
        with harness.gateway(port, "--model=yolo") as gateway:
            started = time.monotonic()
            status, _ = gateway.request("/inference", bomb.getvalue())
            print(f"900 MP PNG: {status} after {(time.monotonic() - started) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
