"""YOLOv5-seg's steps as a careful Python program would take them, for comparison.

It rejects rows on objectness first, fetches prototypes only for the overlay, decodes masks only inside their boxes, and
runs OpenCV and BLAS on one thread.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import tritonclient.grpc as triton
from numpy.typing import NDArray

SIDE, STRIDE, CONFIDENCE, IOU = 640, 4, 0.25, 0.45
Array = NDArray[Any]

cv2.setNumThreads(1)
palette = np.random.default_rng(0).integers(40, 255, (80, 3)).tolist()


@dataclass
class Found:
    class_id: int
    confidence: float
    box: list[float]  # corners, in the picture's pixels
    coefficients: Array

    def as_json(self) -> dict[str, Any]:
        box = dict(zip(("x1", "y1", "x2", "y2"), self.box, strict=True))
        return {"class_id": self.class_id, "confidence": self.confidence, "box": box}


def letterbox(picture: Array, is_bgr: bool) -> tuple[Array, Array, Array]:
    """The input tensor, with the scale and the offset of the picture in it, each as (x, y)."""
    size = np.array(picture.shape[1::-1])
    fitted = np.round(size * SIDE / size.max()).astype(int)
    (left, top), (right, bottom) = (SIDE - fitted) // 2, (SIDE - fitted + 1) // 2
    small = cv2.resize(picture, fitted.tolist())
    padded = cv2.copyMakeBorder(small, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    return cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=is_bgr), fitted / size, np.array([left, top])


def detect(rows: Array, scale: Array, offset: Array, size: Array) -> list[Found]:
    rows = rows[rows[:, 4] > CONFIDENCE]
    classes, scores = rows[:, 5:-32].argmax(1), rows[:, 5:-32].max(1) * rows[:, 4]
    starts = rows[:, :2] - rows[:, 2:4] / 2
    kept = cv2.dnn.NMSBoxesBatched(np.hstack([starts, rows[:, 2:4]]).tolist(), scores, classes, CONFIDENCE, IOU)
    corners = np.hstack([((point - offset) / scale).clip(0, size) for point in (starts, starts + rows[:, 2:4])])
    return [Found(int(classes[i]), float(scores[i]), corners[i].tolist(), rows[i, -32:]) for i in kept]


def draw(picture: Array, found: Found, prototypes: Array, scale: Array, offset: Array) -> None:
    x1, y1, x2, y2 = (round(edge) for edge in found.box)
    if x2 == x1 or y2 == y1:
        return
    step = scale / STRIDE
    start = ((np.array([x1, y1]) + 0.5) * scale + offset) / STRIDE - 0.5
    low, high = start.clip(0).astype(int), (start + step * (x2 - x1, y2 - y1)).astype(int) + 2
    logits = np.tensordot(found.coefficients, prototypes[:, low[1] : high[1], low[0] : high[0]], 1)
    to_cells = np.column_stack([np.diag(step), start - low])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    mask = cv2.warpAffine(logits, to_cells, (x2 - x1, y2 - y1), flags=flags, borderMode=cv2.BORDER_REPLICATE) > 0
    region, colour = picture[y1:y2, x1:x2], palette[found.class_id]
    tinted = cv2.transform(region, np.column_stack([np.eye(3) * 0.55, np.array(colour) * 0.45]))
    cv2.copyTo(tinted, mask.view(np.uint8), region)
    cv2.rectangle(picture, (x1, y1), (x2, y2), colour, 2)
    cv2.putText(picture, f"{found.class_id} {found.confidence:.2f}", (x1, y1), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2)


def segment(client: Any, model: str, picture: Array, *, is_bgr: bool, with_overlay: bool) -> dict[str, Any]:
    """The overlay is drawn on `picture` itself."""
    tensor, scale, offset = letterbox(picture, is_bgr)
    images = triton.InferInput("images", tensor.shape, "FP32")
    images.set_data_from_numpy(tensor)
    wanted = ["output0", "output1"] if with_overlay else ["output0"]
    reply = client.infer(model, [images], outputs=[triton.InferRequestedOutput(name) for name in wanted])
    detections = detect(reply.as_numpy("output0")[0], scale, offset, np.array(picture.shape[1::-1]))
    if with_overlay:
        prototypes = reply.as_numpy("output1")[0]
        for found in detections:
            draw(picture, found, prototypes, scale, offset)
    return {"detections": [found.as_json() for found in detections]}


def connect(grpc_port: str) -> Any:
    return triton.InferenceServerClient(f"127.0.0.1:{grpc_port}")
