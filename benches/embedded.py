"""seggate on ONNX Runtime against the ultralytics package, from one model file and one JPEG.

Run it with a Python that has `ultralytics` and the same `onnxruntime`; that package is not among the project's tools.
"""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness

ROUNDS, REQUESTS = 7, 10


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def main() -> None:
    # Or importing it would look for the internet, and send usage figures.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from ultralytics import YOLO

    args, port = harness.parser(__doc__).parse_args(), harness.free_port()
    picture, model = harness.jpeg(args.photo, 1366, 768), YOLO(args.model, task="segment")
    flags = [f"--listen=127.0.0.1:{port}", f"--model={args.model.resolve()}", "--engine=onnxruntime"]
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.running([harness.binary(), *flags], port, "/readyz") as gateway,
    ):
        file = Path(folder, "photo.jpg")
        file.write_bytes(picture)
        ours = json.loads(gateway.request("/inference", picture)[1])["detections"]
        print(f"detections: seggate {len(ours)}, ultralytics {len(model.predict(file, verbose=False)[0])}")
        contenders: dict[str, Callable[[], object]] = {
            "seggate, from upload to a stored PNG": lambda: json.loads(gateway.request("/inference", picture)[1])[
                "image"
            ],
            "ultralytics, predict and plot in memory": lambda: model.predict(file, verbose=False)[0].plot(),
        }
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            for name, work in contenders.items():
                # ONNX Runtime's threads spin for a while after a run.
                time.sleep(0.5)
                times[name] += [milliseconds(work) for _ in range(REQUESTS)]
        for name, samples in times.items():
            print(f"{name}: {statistics.median(samples):.0f} ms")


if __name__ == "__main__":
    main()
