"""CPU for a 1080p frame beside a Python loop's, in turns, and memory by length. Triton repeats its first answer."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import harness

# The shorter clip's cost is taken off the longer one's, so that starting up does not count.
FRAMES = (10, 160)


def make_clip(photo: Path, frames: int, rate: int, path: Path) -> str:
    """The photo, with a slow pan."""
    pan = "scale=2000:1125,crop=1920:1080:'40+40*sin(n/30)':22,format=yuv420p,loop=-1:30"
    command = ["ffmpeg", "-v", "error", "-y", "-loop", "1", "-r", str(rate), "-i", str(photo), "-vf", pan]
    subprocess.run([*command, "-frames:v", str(frames), "-preset", "ultrafast", str(path)], check=True)
    return str(path)


def per_frame(commands: list[list[str]]) -> list[float]:
    """The program's own milliseconds, ffmpeg's, and the frames a second. There is a command for each clip."""
    short, long = map(harness.cost_of, commands)
    reports = [json.loads(line) for line in long.output.splitlines()]
    assert len(reports) == FRAMES[1] and all(report["detections"] for report in reports)
    frames = FRAMES[1] - FRAMES[0]
    own, ffmpeg = long.own_cpu_seconds - short.own_cpu_seconds, long.children_cpu_seconds - short.children_cpu_seconds
    return [1000 * own / frames, 1000 * ffmpeg / frames, frames / (long.seconds - short.seconds)]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=int, nargs="*", default=[1, 10], help="the lengths to compare memory at")
    parser.add_argument("--rate", type=int, default=30, help="the frames a second of those clips")
    args, port = parser.parse_args(), harness.free_port()
    with tempfile.TemporaryDirectory() as folder:
        for name, flags in [("yolo", []), ("compact", ["--compact"])]:
            package = [harness.binary(), "package", str(args.model), f"--name={name}", f"--repository={folder}/models"]
            harness.cost_of([*package, *flags])
        clips = [make_clip(args.photo, frames, 30, Path(folder, f"{frames}.mp4")) for frames in FRAMES]
        predict = [harness.binary(), "predict", f"--backend=grpc://127.0.0.1:{port}", f"--outputs={folder}/results"]
        loop = [sys.executable, str(harness.ROOT / "benches/video_loop.py"), str(port)]
        with harness.triton(port, f"--repository={folder}/models", "yolo,replay", "compact,replay"):
            print(f"{'':30}own CPU ms  of Python's  ffmpeg CPU ms  frames a second")
            for case, overlay, result in [("with a video", "file", [f"{folder}/loop.mp4"]), ("lines only", "none", [])]:
                contenders = {"Python": [[*loop, clip, *result] for clip in clips]}
                for name, model in [("seggate", "yolo"), ("compact", "compact")]:
                    contenders[name] = [[*predict, clip, f"--model={model}", f"--overlay={overlay}"] for clip in clips]
                rounds = [[per_frame(commands) for commands in contenders.values()] for _ in range(args.rounds)]
                medians = [list(map(statistics.median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]
                for name, (own, ffmpeg, rate) in zip(contenders, medians, strict=True):
                    print(
                        f"{case:15}{name:15}{own:10.1f}{own / medians[0][0]:13.2f}{ffmpeg:15.1f}{rate:17.1f}",
                        flush=True,
                    )

            for minutes in args.minutes:
                clip = make_clip(args.photo, 60 * minutes * args.rate, args.rate, Path(folder, "long.mp4"))
                print(f"{minutes} min: {harness.cost_of([*predict, clip, '--model=compact']).peak_mib} MiB at the peak")


if __name__ == "__main__":
    main()
