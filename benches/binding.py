"""`import seggate` against the ultralytics package, on photos as arrays and one ONNX file; and the binding's own cost.

Run it with a Python that has ultralytics and onnxruntime, and the seggate to measure installed or on PYTHONPATH.
"""

import argparse
import functools
import multiprocessing
import os
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import harness

STREAM, MASKS, CALLS = "stream", "stream, reading each result's masks", "single calls"


@functools.cache
def arrays(photos: tuple[Path, ...]) -> list[Any]:
    return [cv2.imread(str(photo)) for photo in photos]


@functools.cache
def our_model(file: str) -> Any:
    import seggate

    return seggate.Model(file, channels="bgr", engine="onnxruntime")


@functools.cache
def their_model(file: str) -> Any:
    import ultralytics

    return ultralytics.YOLO(file, task="segment")


def their_seconds(file: str, photos: tuple[Path, ...]) -> float:
    """Ultralytics takes a list of arrays as one batch, which a fixed export cannot run, so it gets one at a time."""
    model, pictures = their_model(file), arrays(photos)
    started = time.perf_counter()
    for picture in pictures:
        model(picture, iou=0.45, verbose=False)
    return time.perf_counter() - started


def our_seconds(file: str, photos: tuple[Path, ...], way: str) -> float:
    model, pictures = our_model(file), arrays(photos)
    started = time.perf_counter()
    for result in map(model, pictures) if way == CALLS else model.stream(pictures):
        _ = result.boxes, result.masks if way == MASKS else None
    return time.perf_counter() - started


def full_hd(photo: Path) -> Any:
    return cv2.resize(cv2.imread(str(photo)), (1920, 1080))


def added_milliseconds(file: str, photo: Path, channels: str, calls: int) -> float:
    """The median of what a call and reading its boxes take, beyond the engine's stages from the letterbox on."""
    model, frame = our_model(file), full_hd(photo)
    added = []
    for _ in range(calls):
        started = time.perf_counter()
        result = model(frame, channels=channels)
        _ = result.boxes
        whole = 1000 * (time.perf_counter() - started)
        stages = result.to_dict()["timings_ms"]
        added.append(whole - stages["preprocess"] - stages["inference"] - stages["postprocess"])
    return float(statistics.median(added))


def peak_mib(file: str, photo: Path, frames: int) -> int:
    """The most memory that this process has had, once it has streamed so many 1080p frames."""
    frame = full_hd(photo)
    for result in our_model(file).stream(frame.copy() for _ in range(frames)):
        _ = result.boxes
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an ONNX file from Ultralytics")
    parser.add_argument("folder", type=Path, help="photos, and nothing else")
    parser.add_argument("--photos", type=int, default=100, help="the most photos to take")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--frames", type=int, default=20, help="1080p frames, for the added time and the memory")
    args = parser.parse_args()
    photos = tuple(sorted(args.folder.iterdir())[: args.photos])
    os.environ.update(harness.OFFLINE)
    # Each side has a process of its own, so that neither gets the other's threads or allocator settings.
    process = functools.partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))

    with process() as theirs, process() as ours:

        def one_round(photos: tuple[Path, ...]) -> dict[str, float]:
            seconds = {"ultralytics": theirs.submit(their_seconds, args.model, photos).result()}
            for way in [STREAM, MASKS, CALLS]:
                seconds[f"seggate, {way}"] = ours.submit(our_seconds, args.model, photos, way).result()
            return seconds

        # The first pictures warm both sides up.
        one_round(photos[:3])
        rounds = [one_round(photos) for _ in range(args.rounds)]
        for name in rounds[0]:
            rate = len(photos) / statistics.median(seconds[name] for seconds in rounds)
            # Each round's own ratio, so that a busy spell on the machine falls on both sides of it.
            ratio = statistics.median(seconds["ultralytics"] / seconds[name] for seconds in rounds)
            print(f"{name:48}{rate:6.1f} pictures a second{ratio:6.2f} times")
        for channels in ["rgb", "bgr"]:
            added = ours.submit(added_milliseconds, args.model, photos[0], channels, args.frames).result()
            print(f"the binding adds {added:.2f} ms to a 1080p frame in {channels}")

    with process() as ours:
        for frames in [args.frames, 10 * args.frames]:
            print(f"{frames} frames of 1080p: {ours.submit(peak_mib, args.model, photos[0], frames).result()} MiB")


if __name__ == "__main__":
    main()
