"""One service under a steady load for a moment, and what that cost it."""

import contextlib
import http.client
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import harness


@dataclass
class Sample:
    seconds: float
    latencies_ms: list[float]
    peak_mib: int
    # For one request:
    cpu_ms: float
    wire_bytes: float


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def measure(server: harness.Server, path: str, picture: bytes, clients: int, seconds: float) -> Sample:
    """Each client keeps its connection, and sends the picture again as soon as it is answered."""

    def keep_sending(until: float) -> list[tuple[float, int]]:
        """Each request's seconds, and the bytes of its two bodies."""
        exchanges: list[tuple[float, int]] = []
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
            while not exchanges or time.perf_counter() < until:
                asked = time.perf_counter()
                connection.request("POST", path, picture)
                response = connection.getresponse()
                reply = response.read()
                assert response.status == 200, reply
                exchanges.append((time.perf_counter() - asked, len(picture) + len(reply)))
        return exchanges

    # The service has idled while the others had their turns.
    keep_sending(until=0)
    server.forget_peak()
    cpu, traffic, started = server.cpu_seconds(), loopback_bytes(), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        exchanges = [one for own in pool.map(keep_sending, [started + seconds] * clients) for one in own]
    return Sample(
        seconds=time.perf_counter() - started,
        latencies_ms=[took * 1000 for took, _ in exchanges],
        peak_mib=server.mebibytes("VmHWM"),
        cpu_ms=(server.cpu_seconds() - cpu) * 1000 / len(exchanges),
        # What is not the clients' own went between the service and Triton.
        wire_bytes=(loopback_bytes() - traffic - sum(size for _, size in exchanges)) / len(exchanges),
    )
