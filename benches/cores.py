"""A server on the CPU at its defaults, against each `--engine-threads`, for one client and for eight, in turns."""

import argparse
import contextlib
import random
import statistics
from pathlib import Path

import harness
import wrk

DEFAULTS = "the defaults"


def compare(rounds: list[dict[str, float]]) -> None:
    """Each ratio is taken within a round, so that a busy spell on the machine falls on both sides of it."""
    medians = {}
    for name in rounds[0]:
        ratios = [rates[DEFAULTS] / rates[name] for rates in rounds]
        medians[name] = statistics.median(ratios)
        line = f"  {name:22}{statistics.median(rates[name] for rates in rounds):8.1f} pictures a second"
        if name != DEFAULTS:
            line += f"; the defaults give {medians[name]:.2f} times that ({min(ratios):.2f} to {max(ratios):.2f})"
        print(line)
    best = min(medians.keys() - {DEFAULTS}, key=medians.__getitem__)
    print(f"  The defaults reach {medians[best]:.0%} of the best setting, {best}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=8, help="of each measurement")
    args = parser.parse_args()
    photos, cores = sorted(args.photos.glob("*.jpg")), len(wrk.CORES)
    thread_counts = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
    settings: dict[str, list[str]] = {DEFAULTS: []}
    settings |= {f"--engine-threads {count}": [f"--engine-threads={count}"] for count in thread_counts}

    with contextlib.ExitStack() as stack:
        gateways = {
            name: stack.enter_context(harness.embedded(args.model, "--device=cpu", *flags))
            for name, flags in settings.items()
        }
        for gateway in gateways.values():
            wrk.upload(gateway, wrk.MASKS, photos, clients=8, seconds=2)
        shuffler = random.Random(0)
        for clients in [1, 8]:
            print(f"{clients} at a time, on {cores} cores")
            rounds = []
            for _ in range(args.rounds):
                order = shuffler.sample(list(gateways), len(gateways))
                loads = {name: wrk.upload(gateways[name], wrk.MASKS, photos, clients, args.seconds) for name in order}
                rounds.append({name: loads[name].pictures_a_second for name in gateways})
            compare(rounds)


if __name__ == "__main__":
    main()
