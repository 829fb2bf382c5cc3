"""The gateway's CPU for each tile, and its memory, at 10 and at 100 MP. Triton repeats its answer for the photo."""

import json
import statistics

import harness

SIZES = [(3872, 2592), (12240, 8160)]
QUERIES = ["masks=rle&overlay=none", "format=json"]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    port = harness.free_port()
    with harness.triton(port, f"yolo={args.model.resolve()},names,replay"):
        print(f"{'':31}tiles  objects  CPU ms a tile  ratio  peak MiB")
        for query in QUERIES:
            first_ms = None
            for width, height in SIZES:
                picture = harness.jpeg(args.photo, width, height)
                with harness.gateway(port, "--model=yolo", "--max-det=10000", "--deadline=120") as gateway:
                    gateway.request("/inference", args.photo.read_bytes())
                    seconds = []
                    for _ in range(args.rounds):
                        before = gateway.cpu_seconds()
                        status, body = gateway.request(f"/inference?tile=auto&{query}", picture)
                        seconds.append(gateway.cpu_seconds() - before)
                        if status != 200:
                            raise SystemExit(body.decode())
                    peak = gateway.mebibytes("VmHWM")
                report = json.loads(body)
                tile_ms = 1000 * statistics.median(seconds) / report["tiles"]
                first_ms = first_ms or tile_ms
                counts = f"{report['tiles']:6}{len(report['detections']):9}"
                costs = f"{tile_ms:15.1f}{tile_ms / first_ms:7.2f}{peak:10}"
                print(f"{width * height / 1e6:4.0f} MP {query:22}{counts}{costs}")


if __name__ == "__main__":
    main()
