"""roboflow_client.py GATEWAY KEY PICTURE: Roboflow's client and supervision must get the masks of /inference."""

import sys
from pathlib import Path

import numpy as np
import requests
import supervision
from inference_sdk import InferenceConfiguration, InferenceHTTPClient
from inference_sdk.http.errors import HTTPCallErrorError
from pycocotools import mask as coco_mask

gateway, key, picture = sys.argv[1:]
reply = requests.post(f"{gateway}/inference?masks=rle&conf=0.5", Path(picture).read_bytes(), headers={"X-API-Key": key})
expected = reply.json()["detections"]
assert len(expected) == 6


def client(api_key=key, **settings):
    configuration = InferenceConfiguration(confidence_threshold=0.5, **settings)
    return InferenceHTTPClient(api_url=f"{gateway}/roboflow", api_key=api_key).configure(configuration)


results = [
    client().infer(picture, model_id="demo"),
    client(response_mask_format="rle").infer(picture, model_id="demo/1"),
    client().select_api_v0().infer(picture, model_id="demo/1"),
    *client(max_batch_size=2).infer([picture] * 3, model_id="demo"),
]
assert len(results) == 6
for result in results:
    found = supervision.Detections.from_inference(result)
    assert list(found["class_name"]) == [one["class_name"] for one in expected]
    assert np.allclose(found.xyxy, [list(one["box"].values()) for one in expected], atol=0.01)
    assert np.array_equal(found.mask, [coco_mask.decode(one["mask"]["rle"]) for one in expected])

assert client().get_server_info().name == "seggate"
for arguments, words in [(("wrong", "demo"), "API key"), ((key, "other"), "only demo")]:
    try:
        client(arguments[0]).infer(picture, model_id=arguments[1])
    except HTTPCallErrorError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"{arguments} were taken")
