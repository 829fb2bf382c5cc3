"""scripts/check-label-studio runs this: with_label_studio.py SEGGATE [--stay]"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import requests
from label_studio_sdk.converter.brush import decode_rle
from label_studio_sdk.converter.imports.coco import convert_coco_to_ls
from pycocotools import mask as coco_mask

PICTURE = harness.ROOT / "inputs/test.png"
EMAIL, PASSWORD, KEY = "test@example.com", "a-long-password", "a-key"
CONFIG = """<View><Image name="photo" value="$image"/>
  <PolygonLabels name="outline" toName="photo"><Label value="Star" background="orange"/></PolygonLabels>
  <BrushLabels name="paint" toName="photo"><Label value="Round" predicted_values="circle,ring"/></BrushLabels>
  <RectangleLabels name="box" toName="photo"><Label value="triangle" background="blue"/></RectangleLabels>
</View>"""
# It reports to nobody, and may call a backend on loopback.
SETTINGS = {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""} | dict.fromkeys(
    ["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK", "ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED"], "false"
)


@contextlib.contextmanager
def label_studio(folder):
    """Gives its address, and a function that calls it as a user who has logged in."""
    port, session = harness.free_port(), requests.Session()
    url = f"http://127.0.0.1:{port}"
    command = ["label-studio", "start", "--no-browser", "--internal-host=127.0.0.1", f"--port={port}"]
    environment = os.environ | SETTINGS | {"LABEL_STUDIO_BASE_DATA_DIR": folder}
    login = [f"--username={EMAIL}", f"--password={PASSWORD}"]
    with subprocess.Popen(
        [*command, *login], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while "csrftoken" not in session.cookies:
                assert process.poll() is None, "Label Studio stopped"
                time.sleep(1)
                with contextlib.suppress(requests.ConnectionError):
                    session.get(f"{url}/user/login/")
            token = session.cookies["csrftoken"]
            session.post(f"{url}/user/login/", {"email": EMAIL, "password": PASSWORD, "csrfmiddlewaretoken": token})

            def call(method, path, **arguments):
                reply = session.request(
                    method, url + path, headers={"X-CSRFToken": session.cookies["csrftoken"]}, **arguments
                )
                assert reply.ok, f"{path}: {reply.text}"
                return reply.json()

            yield url, call
        finally:
            process.terminate()


def check_predictions(call, gateway):
    call("POST", "/api/projects", json={"title": "Shapes", "label_config": CONFIG})
    for name, content in [("good.png", PICTURE.read_bytes()), ("cut.png", PICTURE.read_bytes()[:900])] * 2:
        call("POST", "/api/projects/1/import", files={name: (name, content)})
    backend = {"project": 1, "title": "seggate", "url": f"{gateway}/label-studio/demo", "auth_method": "BASIC_AUTH"}
    call("POST", "/api/ml", json=backend | {"basic_auth_user": "any", "basic_auth_pass": KEY})
    everything = {"selectedItems": {"all": True, "excluded": []}}
    call("POST", "/api/dm/actions?id=retrieve_tasks_predictions&project=1", json=everything)
    predictions = call("GET", "/api/predictions?project=1")
    assert sorted(one["task"] for one in predictions) == [1, 3], "a picture that fails has no prediction"

    path = f"{gateway}/inference?masks=rle&classes=circle,ring"
    ours = requests.post(path, PICTURE.read_bytes(), headers={"X-API-Key": KEY}).json()["detections"]
    brushes = [region["value"]["rle"] for region in predictions[0]["result"] if region["type"] == "brushlabels"]
    assert len(predictions[0]["result"]) == 6 and len(brushes) == 3
    for brush, found in zip(brushes, ours, strict=True):
        assert np.array_equal(
            decode_rle(brush).reshape(640, 960, 4)[..., 3], 255 * coco_mask.decode(found["mask"]["rle"])
        )
    print("ok: uploaded pictures get predictions, and Label Studio decodes the brushes to the very masks")


def check_import(seggate, folder):
    command = [seggate, "predict", PICTURE, "--overlay=none", "--coco=coco.json", "--coco-masks=polygon"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    convert_coco_to_ls(f"{folder}/coco.json", f"{folder}/tasks.json")
    regions = json.loads(Path(folder, "tasks.json").read_text())[0]["annotations"][0]["result"]
    assert sum(region["type"] == "polygonlabels" for region in regions) == 6
    print("ok: its importer takes a COCO dataset with polygons")


def main():
    seggate, port = sys.argv[1], harness.free_port()
    with tempfile.TemporaryDirectory() as folder, label_studio(folder) as (url, call):
        token = call("POST", "/api/token/")["token"]
        flags = [
            f"--listen=127.0.0.1:{port}",
            f"--api-keys={KEY}",
            f"--label-studio-url={url}",
            f"--label-studio-token={token}",
        ]
        with harness.running([seggate, *flags], port, "/readyz"):
            check_predictions(call, f"http://127.0.0.1:{port}")
            check_import(seggate, folder)
            if "--stay" in sys.argv:
                print(f"{url}/projects/1/data?task=1 as {EMAIL} with {PASSWORD}", flush=True)
                signal.pause()


main()
