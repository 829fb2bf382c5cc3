"""scripts/check-wheel has mypy check this program against the installed package, and then runs it."""

from pathlib import Path
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import seggate

with seggate.Model(channels="bgr", conf=0.4) as model:
    result = assert_type(model(Path("inputs/test.png"), classes=["star"]), seggate.Result)
    assert_type(result.boxes, NDArray[np.float32])
    assert_type(result.masks, NDArray[np.bool_] | None)
    assert_type(result.frame, int | None)
    picture = assert_type(result.plot(channels="bgr"), NDArray[np.uint8])
    for result in model.stream([picture, picture]):
        assert_type(result.class_ids, NDArray[np.int64])
        assert len(result.crops()) == len(result) > 0
