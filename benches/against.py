"""This checkout's CPU for one request beside that of another seggate binary, such as the last release's, in turns."""

import contextlib
import statistics
import subprocess
import tempfile
from pathlib import Path

import harness
from steady import measure

SMALL, LARGE = (1366, 768), (4624, 2601)
CASES = [
    (SMALL, "model=plain"),
    (SMALL, "model=plain&overlay=none"),
    (SMALL, "model=compact"),
    (SMALL, "model=compact&overlay=none"),
    (SMALL, "model=compact&overlay=none&masks=rle"),
    (LARGE, "model=compact"),
    (LARGE, "model=compact&overlay=none"),
    (LARGE, "model=plain&masks=rle&conf=0.001"),
]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("other", type=Path, help="the other binary")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each binary in each round")
    args = parser.parse_args()
    port = harness.free_port()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for name, flags in [("plain", []), ("compact", ["--compact"])]:
            command = [harness.binary(), "package", str(args.model), f"--name={name}", f"--repository={folder}"]
            subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
        stack.enter_context(harness.triton(port, f"--repository={folder}", "plain,replay", "compact,replay"))
        programs = [str(args.other.resolve()), harness.binary()]
        gateways = [stack.enter_context(harness.gateway(port, "--model=plain,compact", program=p)) for p in programs]

        print(f"{'':46}other ms  this ms  ratio  other MiB  this MiB")
        for (width, height), query in CASES:
            picture = harness.jpeg(args.photo, width, height)
            rounds = [
                [measure(gateway, f"/inference?{query}", picture, 1, args.seconds) for gateway in gateways]
                for _ in range(args.rounds)
            ]
            other, this = (statistics.median(pair[index].cpu_ms for pair in rounds) for index in (0, 1))
            # Each round's own ratio, so that a busy spell on the machine falls on both sides of it.
            ratio = statistics.median(ours.cpu_ms / theirs.cpu_ms for theirs, ours in rounds)
            peaks = "".join(f"{max(pair[index].peak_mib for pair in rounds):10}" for index in (0, 1))
            print(f"{width * height / 1e6:4.0f} MP {query:38}{other:8.1f}{this:9.1f}{ratio:7.2f} {peaks}", flush=True)


if __name__ == "__main__":
    main()
