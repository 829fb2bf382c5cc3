"""generated_client.py GATEWAY: makes a client in the working folder, and uses it. The model `private` pixelates."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from urllib.request import urlopen

gateway = sys.argv[1]
generate = ["generate", f"--url={gateway}/openapi.json", "--meta=none", "--output-path=made", "--fail-on-warning"]
subprocess.run([sys.executable, "-m", "openapi_python_client", *generate], check=True)
sys.path.insert(0, ".")
models, types = import_module("made.models"), import_module("made.types")


def call(operation, **arguments):
    return import_module(f"made.api.{operation}").sync(client=import_module("made").Client(gateway), **arguments)


def form():
    return models.Form(file=types.File(Path("inputs/test.png").open("rb"), "test.png", "image/png"))


assert len(call("inference.by_upload", body=form()).detections) == 6
assert len(call("inference.by_upload_as_yolo", body=form()).splitlines()) == 6
for extension in ["png", "jpeg"]:
    expected = urlopen(f"{gateway}/inference?render=pixelate&format={extension}").read()
    assert call(f"inference.by_upload_as_{extension}", body=form(), model="private").payload.read() == expected
    assert call(f"inference.by_file_id_as_{extension}", model="private").payload.read() == expected
assert call("v2.v2_model", name="demo")["inputs"][0]["name"] == "image"
