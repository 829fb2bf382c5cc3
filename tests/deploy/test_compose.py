"""compose.yaml, as Docker Compose reads it, with its services run as plain processes."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
from support import ROOT, run, wait_until

INFERENTIA = {"TRITON_IMAGE": "triton-neuron", "MODEL_REPOSITORY": "/srv/models"}


def services(*flags, **variables):
    command = ["docker-compose", "--env-file=/dev/null", "--file=compose.yaml", *flags, "config", "--format=json"]
    return json.loads(run(*command, env={"PATH": os.environ["PATH"], "HOME": "/", **variables}))["services"]


def check_permissions(outputs, user):
    """Runs the service `permissions` on this folder, for a gateway that runs as `user`."""
    command = services(RUN_AS_UID=str(user))["permissions"]["command"]
    words = [word.replace("/outputs", str(outputs)).replace("$$", "$") for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=False)


class Compose(unittest.TestCase):
    def test_only_this_machine_can_connect_unless_publish_says_otherwise(self):
        found = services("--profile=monitoring")
        self.assertEqual(
            [port["host_ip"] for one in found.values() for port in one.get("ports", [])], ["127.0.0.1"] * 3
        )
        [port] = services(PUBLISH="8000")["gateway"]["ports"]
        self.assertEqual((port.get("host_ip"), port["published"]), (None, "8000"))

    def test_a_users_outputs_are_never_changed_and_another_user_is_told_what_to_set(self):
        with tempfile.TemporaryDirectory() as folder:
            owner = os.getuid() or 1234
            os.chown(folder, owner, -1)
            before = Path(folder).stat()
            self.assertEqual(check_permissions(folder, owner).returncode, 0)
            refusal = check_permissions(folder, owner + 1)
            self.assertEqual(refusal.returncode, 1)
            self.assertIn(f"RUN_AS_UID={owner} and RUN_AS_GID={before.st_gid} in .env", refusal.stderr)
            self.assertEqual(Path(folder).stat(), before)

    @unittest.skipIf(os.getuid(), "only root can give a folder away")
    def test_outputs_of_root_go_to_the_gateways_user_alone(self):
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(check_permissions(folder, 1234).returncode, 0)
            after = Path(folder).stat()
            self.assertEqual((after.st_uid, after.st_mode & 0o777), (1234, 0o700))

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
            return [on_host(service, word) for word in found[service]["command"]]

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
