"""Quantises a model, and compares the result with it: mask AP on other pictures, and the CPU of `predict`, in turns."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import harness


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a float ONNX file")
    parser.add_argument("calibration", help="a folder of pictures to quantise with")
    parser.add_argument("folder", help="other pictures, and nothing else")
    parser.add_argument("labels", help="the COCO file of those")
    parser.add_argument("--output", required=True, help="where the int8 model is written")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    seggate = harness.binary()
    count = len(list(Path(args.folder).iterdir()))

    made = harness.cost_of([seggate, "quantize", args.model, f"--images={args.calibration}", f"--output={args.output}"])
    print(f"{made.output}It took {made.seconds:.0f} s and {made.peak_mib} MiB.")

    def cpu_ms(model: str) -> float:
        """For each picture, with its overlay and its share of loading the model."""
        with tempfile.TemporaryDirectory() as outputs:
            command = [seggate, "predict", args.folder, f"--model={model}", "--device=cpu", f"--outputs={outputs}"]
            return 1000 * harness.cost_of(command).own_cpu_seconds / count

    models = (args.model, args.output)
    rounds = [[cpu_ms(model) for model in models] for _ in range(args.rounds)]
    for index, model in enumerate(models):
        command = [
            seggate,
            "eval",
            args.labels,
            f"--images={args.folder}",
            f"--model={model}",
            "--device=cpu",
            "--json",
        ]
        mask_ap = 100 * json.loads(harness.cost_of(command).output)["mask_ap"]
        ms = statistics.median(times[index] for times in rounds)
        share = statistics.median(times[index] / times[0] for times in rounds)
        print(f"{Path(model).name:28}mask AP {mask_ap:.2f}{ms:7.1f} ms of CPU{share:6.2f} of the float model's")


if __name__ == "__main__":
    main()
