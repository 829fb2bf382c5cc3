"""The gateway's CPU for each render and format, at 1 and at 12 MP, in turns. Triton repeats its answer."""

import statistics

import harness
from steady import measure

SIZES = {"1 MP": (1366, 768), "12 MP": (4624, 2601)}
QUERIES = [
    "overlay=none",
    "overlay=none&masks=rle",
    "overlay=none&masks=rle&refine=true",
    "format=png",
    "format=jpeg",
    *(f"format=jpeg&render={render}" for render in ["blur", "pixelate", "fill", "blur&margin=0.1"]),
    "format=png&render=cutout",
    "format=png&render=mask",
]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args, port = parser.parse_args(), harness.free_port()
    pictures = [harness.jpeg(args.photo, *size) for size in SIZES.values()]
    with (
        harness.triton(port, f"yolo={args.model.resolve()},names,replay"),
        harness.gateway(port, "--model=yolo") as gateway,
    ):
        columns = []
        for picture in pictures:
            rounds = [
                [measure(gateway, f"/inference?{query}", picture, 1, 0.3).cpu_ms for query in QUERIES]
                for _ in range(args.rounds)
            ]
            columns.append(list(map(statistics.median, zip(*rounds, strict=True))))
    print(f"{'CPU ms':40}" + "".join(f"{name:>8}" for name in SIZES))
    for query, *times in zip(QUERIES, *columns, strict=True):
        print(f"{query:40}" + "".join(f"{time:8.1f}" for time in times))


if __name__ == "__main__":
    main()
