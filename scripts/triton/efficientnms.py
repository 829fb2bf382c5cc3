"""The outputs of TensorRT's EfficientNMS plugin, computed from a YOLOv5's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

NAMES = ["num_dets", "det_boxes", "det_scores", "det_classes"]
ROWS = 100
CONFIDENCE = 0.1
IOU = 0.45


def outputs(raw: list[NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """`raw` has predictions [B, N, 5 + classes + M] and, from a segmentation model, prototypes [B, M, H, W]."""
    predictions = next(array for array in raw if array.ndim == 3)
    coefficients = next((array.shape[1] for array in raw if array.ndim == 4), 0)
    batch, _, width = predictions.shape
    counts = np.zeros((batch, 1), np.int32)
    # The plugin leaves the rows after num_dets undefined. These look like detections, so a reader must skip them.
    corners = np.arange(ROWS)[:, None] * 2 + [8, 8, 48, 48]
    boxes = np.tile(corners, (batch, 1, 1)).astype(predictions.dtype)
    scores = np.full((batch, ROWS), 0.99, predictions.dtype)
    classes = np.zeros((batch, ROWS), np.int32)
    for image, rows in enumerate(predictions):
        found = detect(rows[:, : width - coefficients].astype(np.float32))
        counts[image] = count = len(found[0])
        boxes[image, :count], scores[image, :count], classes[image, :count] = found
    return dict(zip(NAMES, (counts, boxes, scores, classes), strict=True))


def detect(rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Corners [K, 4], scores [K] and classes [K], best first, from rows of centre, size, objectness, class scores."""
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    scores = rows[:, 4] * rows[:, 5:].max(axis=1)
    classes = rows[:, 5:].argmax(axis=1)
    waiting = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > CONFIDENCE)]
    kept: list[int] = []
    while len(waiting) and len(kept) < ROWS:
        best, others = waiting[0], waiting[1:]
        kept.append(best)
        waiting = others[(classes[others] != classes[best]) | (iou(boxes[best], boxes[others]) <= IOU)]
    return boxes[kept], scores[kept], classes[kept]


def iou(box: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared
    return np.asarray(shared / np.maximum(union, 1e-9))
