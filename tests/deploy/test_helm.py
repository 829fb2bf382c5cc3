"""The chart, before a real kube-apiserver that enforces the restricted Pod Security Standard."""

import contextlib
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
import yaml
from support import ROOT, run, wait_until

VALUES = {file.stem: file for file in sorted((ROOT / "tests/deploy/values").glob("*.yaml"))}


def render(name):
    return run(
        "helm", "template", name, "deploy/helm", "--namespace=ml", "--kube-version=1.34.0", f"--values={VALUES[name]}"
    )


def gateway_settings(name):
    deployments = (found for found in yaml.safe_load_all(render(name)) if found and found["kind"] == "Deployment")
    variables = next(deployments)["spec"]["template"]["spec"]["containers"][0].get("env")
    return {variable["name"]: variable.get("value") for variable in variables}


@contextlib.contextmanager
def api_server():
    """Gives the kubectl command for it."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        etcd, peer, api = (f"127.0.0.1:{harness.free_port()}" for _ in range(3))
        Path(folder, "tokens").write_text("token,admin,admin,system:masters\n")
        run("openssl", "genrsa", "-out", f"{folder}/key", "2048")
        commands = [
            f"etcd --listen-client-urls=http://{etcd} --advertise-client-urls=http://{etcd} --listen-peer-urls=http://{peer}",
            f"kube-apiserver --etcd-servers=http://{etcd} --bind-address=127.0.0.1 --secure-port={api.split(':')[1]}"
            " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens"
            " --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test"
            " --service-cluster-ip-range=10.0.0.0/24",
        ]
        for command in commands:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.callback(stack.enter_context(subprocess.Popen(command.split(), cwd=folder, **quiet)).kill)
        kubectl = ["kubectl", f"--server=https://{api}", "--token=token", "--insecure-skip-tls-verify"]
        kubectl += ["--kubeconfig=/dev/null", f"--cache-dir={folder}/cache", "--namespace=ml"]
        probe = [*kubectl, "get", "--raw=/readyz"]
        wait_until("the API server is ready", lambda: subprocess.run(probe, capture_output=True).returncode == 0)
        yield kubectl


class Helm(unittest.TestCase):
    def test_lint(self):
        for file in VALUES.values():
            run("helm", "lint", "--strict", "deploy/helm", "--kube-version=1.34.0", f"--values={file}")

    def test_kubernetes_accepts_each_set_of_values(self):
        with api_server() as kubectl:
            run(*kubectl, "apply", "--filename=tests/deploy/cluster.yaml")
            # A new kind is established before kubectl can discover it.
            probe = [*kubectl, "get", "servicemonitors,prometheusrules"]
            wait_until("the new kinds are served", lambda: subprocess.run(probe, capture_output=True).returncode == 0)
            apply = [*kubectl, "apply", "--validate=strict", "--warnings-as-errors", "--filename=-"]
            for name in VALUES:
                run(*apply, input=render(name))
            self.assertEqual(len(run(*kubectl, "get", "deployments", "--output=name").split()), len(VALUES) + 2)
            # The check can fail.
            for wrong in [("runAsNonRoot: true", "runAsNonRoot: false"), ("maxSkew", "maxSqew")]:
                self.assertRaises(AssertionError, run, *apply, input=render("demo").replace(*wrong))

    def test_an_overlay_is_stored_only_on_a_shared_volume(self):
        self.assertEqual(gateway_settings("triton-s3")["SEGGATE_OVERLAY"], "inline")
        self.assertNotIn("SEGGATE_OVERLAY", gateway_settings("triton-volume"))

    def test_the_gateway_is_pointed_at_its_backend_with_flags_that_exist(self):
        backends = {name: gateway_settings(name).get("SEGGATE_BACKEND") for name in ("demo", "kserve", "triton-s3")}
        self.assertEqual(
            list(backends.values()),
            [None, "http://parts-predictor.ml.svc.cluster.local:80", "grpc://triton-s3-seggate-triton.ml.svc:8001"],
        )
        flags = run(harness.binary(), "--help")
        for variable in {variable for name in VALUES for variable in gateway_settings(name)}:
            self.assertRegex(flags, rf"\b{variable}\b")
        given = gateway_settings("existing")
        texts = [given[f"SEGGATE_{flag}"] for flag in ("CONF", "MAX_MEMORY_MIB", "BOXES", "CLASSES")]
        self.assertEqual(texts, ["0.4", "1000000", "false", "bolt,nut"])

    def test_the_jobs_pods_cover_the_folder_between_them(self):
        job = next(found for found in yaml.safe_load_all(render("job")) if found and found["kind"] == "Job")["spec"]
        with tempfile.TemporaryDirectory() as data:
            pictures = Path(data, "inputs/day 1")
            pictures.mkdir(parents=True)
            for number in range(5):
                (pictures / f"{number}.png").write_bytes((ROOT / "inputs/test.png").read_bytes())
            arguments = [text.replace("/data", data) for text in job["template"]["spec"]["containers"][0]["args"]]
            for index in range(job["completions"]):
                run(harness.binary(), *(text.replace("$(SHARD)", str(index)) for text in arguments))
            self.assertEqual(len(list(Path(data, "outputs/day 1").glob("*.txt"))), 5)

    def test_an_eviction_uses_up_none_of_the_jobs_retries(self):
        job = next(found for found in yaml.safe_load_all(render("job")) if found and found["kind"] == "Job")["spec"]
        ignored = [rule["onPodConditions"] for rule in job["podFailurePolicy"]["rules"] if rule["action"] == "Ignore"]
        self.assertEqual(ignored, [[{"type": "DisruptionTarget", "status": "True"}]])

    def test_buckets_stand_in_for_both_claims(self):
        objects = {found["kind"]: found for found in yaml.safe_load_all(render("buckets")) if found}
        gateway, job = (objects[kind]["spec"]["template"]["spec"] for kind in ("Deployment", "Job"))
        self.assertEqual(job["containers"][0]["args"][1:3], ["s3://pictures/in/day 1", "--outputs=s3://results/day 1"])
        variables = {variable["name"]: variable.get("value") for variable in gateway["containers"][0]["env"]}
        self.assertTrue(variables["SEGGATE_OUTPUTS"] == "s3://results" and "SEGGATE_OVERLAY" not in variables)
        for pod in gateway, job:
            self.assertEqual(pod["containers"][0]["envFrom"], [{"secretRef": {"name": "keys"}}])
            self.assertNotIn("persistentVolumeClaim", str(pod["volumes"]))

    def test_values_that_cannot_work_are_refused(self):
        for values, words in [
            ("backend.url=grpc://a", "name the backend's model"),
            ("models={m},triton.enabled=true", "triton.repository"),
            ("models={m},backend.url=grpc://a,inferenceService.name=b", "only one of"),
            ("ingress.enabled=true", "ingress.host"),
            ("job.enabled=true", "storage.inputsClaim"),
        ]:
            with self.assertRaisesRegex(AssertionError, f"Error: .*{words}"):
                run("helm", "template", "deploy/helm", "--kube-version=1.34.0", f"--set={values}")
