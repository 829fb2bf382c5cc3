"""What users give as a picture, in the forms that the native module takes."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Channels: TypeAlias = Literal["rgb", "bgr"]


class PillowImage(Protocol):
    """A `PIL.Image.Image`. Pillow itself need not be installed."""

    @property
    def mode(self) -> str: ...

    def getbands(self) -> tuple[str, ...]: ...


Source: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | NDArray[Any] | PillowImage"


def check_channels(channels: Channels | None) -> Channels | None:
    if channels not in (None, "rgb", "bgr"):
        raise ValueError(f'channels must be "rgb" or "bgr", and not {channels!r}')
    return channels


def is_one_picture(source: object) -> bool:
    """Bytes and a picture's array can be iterated, but are no collection of pictures."""
    return isinstance(source, bytes | bytearray | memoryview) or _is_pillow(source) or getattr(source, "ndim", 4) < 4


def to_native(source: Source, channels: Channels | None) -> tuple[str | bytes | NDArray[Any], bool]:
    """A path, a file's bytes, or an array of (height, width, channels); and whether that array is BGR."""
    # NumPy is imported only where it is used, so that the command starts quickly and with no other thread.
    import numpy as np

    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source), False
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), False
    if _is_pillow(source):
        array, channels = _pillow_pixels(source), "rgb"
    elif isinstance(source, np.ndarray):
        array = source
    else:
        kinds = "a path, bytes, a PIL image or a NumPy array; `stream` takes many"
        raise TypeError(f"a picture is {kinds}, but this is a {type(source).__name__}")
    if array.dtype.kind != "u" or array.dtype.itemsize > 2:
        raise TypeError(f"an array must be of uint8 or uint16, and not {array.dtype}, whose range cannot be told")
    if array.ndim not in (2, 3):
        raise ValueError(f"an array is (height, width) or (height, width, channels), and not {array.shape}")
    array = np.require(np.atleast_3d(array), array.dtype.newbyteorder("="), "A")
    if array.shape[2] in (3, 4) and channels is None:
        raise ValueError('a colour array needs channels="bgr", as from OpenCV, or channels="rgb", as from Pillow')
    return array, channels == "bgr"


def _is_pillow(source: object) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(source, pillow.Image)


def _pillow_pixels(image: Any) -> NDArray[Any]:
    import numpy as np

    if image.mode == "I" and 0 <= image.getextrema()[0] <= image.getextrema()[1] < 1 << 16:
        return np.asarray(image).astype(np.uint16)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.mode.endswith(("A", "a")) or "transparency" in image.info:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
