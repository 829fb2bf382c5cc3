"""What a model has found in one picture or frame."""

from __future__ import annotations

import json
import math
import warnings
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any

from seggate import _native
from seggate._sources import Channels, check_channels

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Result:
    """The N objects of a picture, with the best confidence first. Coordinates are the upright picture's pixels."""

    def __init__(self, found: _native.Found) -> None:
        self._found = found
        if b'"warnings"' in found.report():
            for warning in self._report.get("warnings", []):
                warnings.warn(f"{warning['message']} ({warning['code']})", stacklevel=3)

    @cached_property
    def boxes(self) -> NDArray[np.float32]:
        """(N, 4), as x1, y1, x2, y2."""
        return self._found.boxes()

    @cached_property
    def confidences(self) -> NDArray[np.float32]:
        return self._found.confidences()

    @cached_property
    def class_ids(self) -> NDArray[np.int64]:
        return self._found.class_ids()

    @cached_property
    def class_names(self) -> NDArray[np.str_]:
        import numpy as np

        return np.array(self._found.class_names(), dtype=np.str_)

    @cached_property
    def masks(self) -> NDArray[np.bool_] | None:
        """(N, height, width), made on first use. It is None for a model that only detects."""
        import numpy as np

        shape = self._found.mask_shape()
        if shape is None:
            return None
        masks = np.zeros(shape, np.bool_)
        self._found.fill_masks(masks)
        return masks

    @cached_property
    def track_ids(self) -> NDArray[np.int64] | None:
        """In a video, each object's id, or -1 if it has none yet."""
        return self._found.track_ids()

    @property
    def sizes(self) -> list[dict[str, Any]] | None:
        """With `measure`, each object's `size`."""
        sizes = [detection.get("size") for detection in self._report["detections"]]
        return sizes if any(sizes) or not sizes else None

    @property
    def frame(self) -> int | None:
        """In a video, the frame's number from 0."""
        return self._report.get("frame")

    @property
    def time(self) -> float | None:
        """In a video, the frame's time in seconds."""
        return self._report.get("time")

    @property
    def events(self) -> list[dict[str, Any]]:
        """The crossings, entries and exits that have become certain with this frame."""
        return list(self._report.get("events", []))

    @property
    def counts(self) -> dict[str, Any] | None:
        """With lines or zones, a video's counts so far, or what a picture's zones hold."""
        return self._report.get("counts")

    def to_dict(self) -> dict[str, Any]:
        """The HTTP reply for a picture, or the line for a frame."""
        return dict(json.loads(self._found.report()))

    def to_supervision(self) -> Any:
        """A `supervision.Detections`. That package must be installed."""
        import supervision

        return supervision.Detections(
            xyxy=self.boxes,
            mask=self.masks if len(self) else None,
            confidence=self.confidences,
            class_id=self.class_ids,
            tracker_id=self.track_ids,
            data={"class_name": self.class_names},
        )

    def plot(self, channels: Channels = "rgb") -> NDArray[np.uint8]:
        """The picture as (height, width, 3), drawn with the call's `render`."""
        return _in_order(self._found.drawn(), channels)

    def crops(self, channels: Channels = "rgb") -> list[NDArray[np.uint8]]:
        """The pixels of each object's box. With a hiding render, they are cut from the hidden picture."""
        picture = self._found.undrawn()
        corners = [(math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)) for x1, y1, x2, y2 in self.boxes]
        return [_in_order(picture[y1:y2, x1:x2].copy(), channels) for x1, y1, x2, y2 in corners]

    def __len__(self) -> int:
        return len(self.confidences)

    def __repr__(self) -> str:
        found = ", ".join(f"{count} {name}" for name, count in Counter(self._found.class_names()).items())
        return f"<seggate.Result: {found or 'nothing'}>"

    def _repr_jpeg_(self) -> bytes:
        return self._found.preview()

    @cached_property
    def _report(self) -> dict[str, Any]:
        return self.to_dict()


def _in_order(rgb: NDArray[np.uint8], channels: Channels) -> NDArray[np.uint8]:
    return rgb[..., ::-1].copy() if check_channels(channels) == "bgr" else rgb
