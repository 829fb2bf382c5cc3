"""The dashboard and the alerts, with a real Prometheus that scrapes the gateway and a real Triton."""

import json
import math
import tempfile
import unittest
import urllib.parse
from pathlib import Path

import harness
import yaml
from support import ROOT, run, wait_until

MONITORING = ROOT / "deploy/helm/monitoring"


def queries():
    """The dashboard's, as Grafana would send them, but for those of the GPU; and the autoscaler's."""
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    shown = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rule = yaml.safe_load((MONITORING / "adapter-values.yaml").read_text())["rules"]["custom"][0]["metricsQuery"]
    scaled_by = rule.replace("<<.GroupBy>>", "instance").replace("<<.LabelMatchers>>", 'job="triton"')
    return [query for query in shown if "nv_gpu" not in query] + [scaled_by]


def absent_camera(folder):
    path = Path(folder, "cameras.toml")
    path.write_text(f'[[cameras]]\nname = "door"\nurl = "rtsp://127.0.0.1:{harness.free_port()}/door"')
    return path


class Monitoring(unittest.TestCase):
    def test_alerts(self):
        run("promtool", "test", "rules", "tests/deploy/alerts.yml")

    def test_every_query_has_data_under_load(self):
        grpc_port, metrics_port, port = (harness.free_port() for _ in range(3))
        with (
            tempfile.TemporaryDirectory() as folder,
            harness.triton(grpc_port, f"yolo={ROOT / 'models/demo.onnx'}", f"--metrics-port={metrics_port}"),
            harness.gateway(grpc_port, "--model=yolo", f"--config={absent_camera(folder)}") as gateway,
        ):
            settings = (ROOT / "deploy/compose/prometheus.yml").read_text()
            settings = settings.replace("gateway:8080", f"127.0.0.1:{gateway.port}")
            Path(folder, "prometheus.yml").write_text(settings.replace("triton:8002", f"127.0.0.1:{metrics_port}"))
            Path(folder, "alerts.yml").symlink_to(MONITORING / "alerts.yml")
            flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
            with harness.running(
                ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"], port, "/-/ready"
            ) as server:

                def has_data(query):
                    status, reply = server.request(f"/api/v1/query?query={urllib.parse.quote(query)}")
                    self.assertEqual(status, 200, reply)
                    series = json.loads(reply)["data"]["result"]
                    return series and all(math.isfinite(float(one["value"][1])) for one in series)

                def all_have_data():
                    for _ in range(5):
                        self.assertEqual(gateway.request("/inference", (ROOT / "inputs/test.png").read_bytes())[0], 200)
                    empty[:] = [query for query in queries() if not has_data(query)]
                    return not empty

                empty = []
                wait_until(empty, all_have_data)
                self.assertGreater(len(queries()), 12)
                self.assertFalse(has_data("seggate_no_such_metric"))
