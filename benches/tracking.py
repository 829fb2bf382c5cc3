"""Scores MOTChallenge text against a video's labels with TrackEval. It needs `pip install trackeval==1.3.0`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask
from trackeval.metrics import CLEAR, HOTA, Identity


def by_frame(path: Path, count: int | None = None) -> list[NDArray[Any]]:
    """Each frame's rows of `id, left, top, width, height`. The ids are renumbered from 0, as TrackEval wants them."""
    rows = np.loadtxt(path, delimiter=",", usecols=range(6), ndmin=2)
    rows[:, 1] = np.unique(rows[:, 1], return_inverse=True)[1]
    return [rows[rows[:, 0] == frame + 1, 1:] for frame in range(count or int(rows[:, 0].max()))]


def ious(labels: NDArray[Any], tracks: NDArray[Any]) -> NDArray[Any]:
    overlaps = coco_mask.iou(labels[:, 1:], tracks[:, 1:], [0] * len(tracks))
    return np.reshape(overlaps, (len(labels), len(tracks)))


def score(labels_file: Path, tracks_file: Path) -> str:
    labels = by_frame(labels_file)
    tracks = by_frame(tracks_file, len(labels))
    sequence: dict[str, Any] = {"num_timesteps": len(labels), "similarity_scores": list(map(ious, labels, tracks))}
    for name, frames in [("gt", labels), ("tracker", tracks)]:
        ids = sequence[f"{name}_ids"] = [frame[:, 0].astype(int) for frame in frames]
        sequence[f"num_{name}_dets"] = sum(map(len, ids))
        sequence[f"num_{name}_ids"] = int(np.concatenate(ids).max()) + 1
    scores = HOTA().eval_sequence(sequence)
    for metric in (Identity, CLEAR):
        scores |= metric({"PRINT_CONFIG": False}).eval_sequence(sequence)
    hota, idf1, ids = 100 * scores["HOTA"].mean(), 100 * scores["IDF1"], sequence["num_tracker_ids"]
    return f"HOTA {hota:.1f}, IDF1 {idf1:.1f}, {scores['IDSW']} switches, {ids} ids for {sequence['num_gt_ids']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("tracks", type=Path)
    args = parser.parse_args()
    print(score(args.labels, args.tracks))


if __name__ == "__main__":
    main()
