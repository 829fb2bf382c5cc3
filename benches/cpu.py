"""Each service's own CPU time for one 1366x768 JPEG, in front of a Triton that answers at once."""

import json
import statistics
import sys

import harness

ROUNDS, REQUESTS = 9, 25


def milliseconds(server: harness.Server, path: str, picture: bytes) -> float:
    before = server.cpu_seconds()
    statuses = {server.request(path, picture)[0] for _ in range(REQUESTS)}
    assert statuses == {200}, statuses
    return (server.cpu_seconds() - before) * 1000 / REQUESTS


def main() -> None:
    args = harness.arguments(__doc__)
    picture, grpc_port, port = harness.jpeg(args.photo, 1366, 768), harness.free_port(), harness.free_port()
    python_service = [sys.executable, str(harness.ROOT / "benches/baseline.py"), str(port), str(grpc_port)]
    with (
        harness.triton(args.model, "names,replay", grpc_port),
        harness.gateway(grpc_port) as gateway,
        harness.running(python_service, port, "/openapi.json") as baseline,
    ):
        servers = gateway, baseline
        replies = [json.loads(server.request("/inference", picture)[1])["detections"] for server in servers]
        ours, theirs = ([(found["class_id"], round(found["confidence"], 3)) for found in reply] for reply in replies)
        assert ours and ours == theirs, (ours, theirs)
        for path in ("/inference?overlay=file", "/inference?overlay=none"):
            # In turns, so that a busy spell on the machine falls on both.
            rounds = [[milliseconds(server, path, picture) for server in servers] for _ in range(ROUNDS)]
            rust, python = map(statistics.median, zip(*rounds, strict=True))
            print(f"{path}: seggate {rust:.1f} ms, Python {python:.1f} ms, ratio 1/{python / rust:.2f}")


if __name__ == "__main__":
    main()
