"""NVIDIA's client against a gateway that serves the demo as `yolo` and passes `shout` through."""

import base64
import json
import sys
from pathlib import Path

import numpy as np
import tritonclient.http as triton
from pycocotools import mask

client = triton.InferenceServerClient(sys.argv[1])
picture = Path(sys.argv[2]).read_bytes()


def strings(name, values, binary):
    tensor = triton.InferInput(name, [len(values)], "BYTES")
    return [tensor.set_data_from_numpy(np.array(values, dtype=object), binary_data=binary)]


assert client.is_server_live() and client.is_server_ready()
assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
assert client.is_model_ready("yolo") and client.is_model_ready("shout", "1") and not client.is_model_ready("absent")
assert client.get_model_metadata("yolo")["inputs"] == [{"name": "image", "datatype": "BYTES", "shape": [1]}]
assert client.get_model_config("yolo")["max_batch_size"] == 0

for file, binary in [(picture, True), (base64.b64encode(picture), False)]:
    result = client.infer("yolo", strings("image", [file], binary), parameters={"classes": "star"})
    assert list(result.as_numpy("class_names")) == [b"star", b"star"]
    assert list(result.as_numpy("class_ids")) == [2, 2] and all(result.as_numpy("scores") > 0.5)
    for box, rle in zip(result.as_numpy("boxes"), result.as_numpy("masks"), strict=True):
        x, y, width, height = mask.toBbox(json.loads(rle))
        assert np.allclose(box, [x, y, x + width, y + height], atol=width / 4)

    wanted = [triton.InferRequestedOutput("RESULT", binary_data=binary)]
    result = client.infer("shout", strings("TEXT", [b" one ", b"two"], binary), outputs=wanted)
    assert list(result.as_numpy("RESULT").astype(str)) == ["ONE", "TWO"]
