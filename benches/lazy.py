"""The CPU and memory of `seggate predict` with the graph cut up and whole, beside the whole model alone, in turns."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import onnxruntime

CASES = {
    "no masks": ["--overlay=none"],
    "masks": ["--overlay=none", "--masks=rle"],
    "300 objects": ["--overlay=none", "--masks=rle", "--conf=0.001", "--multi-label"],
}


def model_alone_ms(model: str) -> float:
    """The CPU for one run on one thread."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    [picture] = session.get_inputs()
    feed = {picture.name: np.random.default_rng(0).random(picture.shape, np.float32)}
    times = []
    for _ in range(20):
        started = time.process_time()
        session.run(None, feed)
        times.append(time.process_time() - started)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an ONNX file with fixed sides")
    parser.add_argument("folder", help="pictures, and nothing else")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    pictures = sorted(Path(args.folder).iterdir())

    def cost(*flags: str) -> tuple[float, int]:
        """The milliseconds for one more picture, which leaves out loading the model, and the most MiB."""
        with tempfile.TemporaryDirectory() as results:
            command = [harness.binary(), "predict", f"--model={args.model}", f"--outputs={results}", *flags]
            one, every = (harness.cost_of([*command, str(path)]) for path in (pictures[0], args.folder))
        return 1000 * (every.own_cpu_seconds - one.own_cpu_seconds) / (len(pictures) - 1), every.peak_mib

    print(f"{'':14}lazy ms  of whole  of the model alone  lazy MiB  whole MiB")
    for name, flags in CASES.items():
        rows = []
        for _ in range(args.rounds):
            (lazy, lazy_mib), (whole, whole_mib) = cost(*flags), cost(*flags, "--whole-graph")
            rows.append([lazy, lazy / whole, lazy / model_alone_ms(args.model), lazy_mib, whole_mib])
        ms, of_whole, of_model, mib, most = np.median(rows, axis=0)
        print(f"{name:14}{ms:7.1f}{of_whole:10.2f}{of_model:20.2f}{mib:10.0f}{most:11.0f}", flush=True)


if __name__ == "__main__":
    main()
