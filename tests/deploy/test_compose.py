"""compose.yaml, as Docker Compose reads it, with its services run as plain processes."""

import itertools
import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path

import harness
from support import ROOT, run, wait_until

INFERENTIA = {"TRITON_IMAGE": "triton-neuron", "MODEL_REPOSITORY": "/srv/models"}


def services(*flags, **variables):
    command = ["docker-compose", "--env-file=/dev/null", "--file=compose.yaml", *flags, "config", "--format=json"]
    return json.loads(run(*command, env={"PATH": os.environ["PATH"], "HOME": "/", **variables}))["services"]


class Compose(unittest.TestCase):
    def test_every_combination_is_accepted_and_publishes_no_port_of_triton(self):
        for hardware, monitored in itertools.product([None, "gpu", "inferentia"], [False, True]):
            flags = [f"--file=deploy/compose/{hardware}.yaml"] * bool(hardware) + ["--profile=monitoring"] * monitored
            found = services(*flags, **(INFERENTIA if hardware == "inferentia" else {}))
            triton = found["triton"]
            self.assertNotIn("ports", triton)
            self.assertEqual("grafana" in found, monitored)
            self.assertEqual("nvidia" in str(triton.get("deploy")), hardware == "gpu")
            self.assertEqual("/dev/neuron0" in str(triton.get("devices")), hardware == "inferentia")
            self.assertEqual("package" in found, hardware != "inferentia")
            for volume in (volume for service in found.values() for volume in service["volumes"]):
                if volume["source"].startswith(str(ROOT)):
                    self.assertTrue(Path(volume["source"]).exists(), volume)

    def test_its_commands_serve_the_curl(self):
        for variables, layout in [({}, "compact-seg"), ({"MODEL_NAME": "BoonMoSa", "COMPACT": "false"}, "yolov5-seg")]:
            with tempfile.TemporaryDirectory() as folder:
                self.bring_up(services(**variables), Path(folder), layout)

    def test_triton_outlives_a_bad_version(self) -> None:
        triton = services()["triton"]
        health = triton["healthcheck"]["test"][-1].removeprefix("http://localhost:8000")
        with tempfile.TemporaryDirectory() as folder:
            repository = f"--repository={folder}"

            def add_version() -> Path:
                version = run(harness.binary(), "package", "models/demo.onnx", "--name=yolo", repository)
                run("scripts/python", "scripts/triton/serve.py", repository, "yolo", "--write-only")
                return Path(version.strip())

            (add_version() / "model.onnx").write_text("no model")
            with harness.triton(harness.free_port(), repository, "--", *triton["command"][2:]) as server:
                self.assertEqual(server.request(health)[0], 200)
                self.assertNotEqual(server.request("/v2/models/yolo/ready")[0], 200)
                add_version()
                wait_until("the next version serves", lambda: server.request("/v2/models/yolo/ready")[0] == 200)
                self.assertEqual(server.request(health)[0], 200)

    def bring_up(self, found, folder, layout):
        """Only the paths and the addresses are changed. `folder` stands for the volumes."""
        shutil.copytree(ROOT / "inputs", folder / "inputs")
        (folder / "outputs").mkdir()

        def on_host(service, text):
            for volume in found[service]["volumes"]:
                source = Path(volume["source"])
                text = text.replace(volume["target"], str(source if source.is_file() else folder / source.name))
            return text

        def command(service):
            return [on_host(service, word).replace("$$", "$") for word in found[service]["command"]]

        run(*command("permissions"))
        outputs = (folder / "outputs").stat()
        self.assertTrue(str(outputs.st_uid) == found["gateway"]["user"].split(":")[0] or outputs.st_mode & 0o002)

        for _up in range(2):
            run(harness.binary(), *command("package"), env=found["package"]["environment"])
        environment, grpc_port, port = found["gateway"]["environment"], harness.free_port(), harness.free_port()
        name = environment["SEGGATE_MODEL"]
        self.assertEqual([version.name for version in (folder / "models" / name).glob("*/")], ["1"])

        # This Triton has only its Python backend; --write-only swaps that line.
        repository = f"--repository={folder / 'models'}"
        run("scripts/python", "scripts/triton/serve.py", repository, name, "--write-only")
        environment["SEGGATE_BACKEND"] = environment["SEGGATE_BACKEND"].replace("triton:8001", f"localhost:{grpc_port}")
        environment |= {
            f"SEGGATE_{kind.upper()}": on_host("gateway", f"/data/{kind}") for kind in ("inputs", "outputs")
        }
        variables = [f"{key}={value}" for key, value in environment.items()]
        with (
            harness.triton(grpc_port, repository, "--", *command("triton")[2:]),
            harness.running(
                ["env", *variables, harness.binary(), f"--listen=127.0.0.1:{port}"], port, "/readyz"
            ) as gateway,
        ):
            self.assertEqual(command("triton")[1], f"--model-repository={folder / 'models'}")
            self.assertEqual([(p["published"], p["target"]) for p in found["gateway"]["ports"]], [("80", 8080)])
            reply = json.loads(run("curl", "-fsS", f"localhost:{port}/inference?file_id=test.png"))
            self.assertEqual((reply["request_info"]["file_id"], len(reply["detections"])), ("test.png", 6))
            self.assertTrue((folder / "outputs/test-seg.png").is_file())
            self.assertEqual(json.loads(gateway.request("/models")[1])["models"][0]["layout"], layout)
