"""Load for a gateway from Debian's wrk, which takes little of the cores that it shares with the gateway."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import harness

CORES = os.sched_getaffinity(0)
MASKS = "masks=rle&overlay=none"


@dataclass
class Load:
    pictures_a_second: float
    gateway_cpu_ms: float
    # Both shares are of all cores' time, from 0 to 1.
    gateway_share: float
    busy_share: float


def idle_and_all_ticks() -> tuple[int, int]:
    """The time so far of the cores that this process may use. Time that a hypervisor took counts as neither."""
    names = {f"cpu{core}" for core in CORES}
    rows = [row for row in map(str.split, Path("/proc/stat").read_text().splitlines()) if row[0] in names]
    # The columns are user, nice, system, idle, iowait, irq and softirq.
    ticks = [sum(int(row[column]) for row in rows) for column in range(1, 8)]
    return ticks[3] + ticks[4], sum(ticks)


def upload(gateway: harness.Server, query: str, photos: list[Path], clients: int, seconds: int) -> Load:
    """Each client keeps its connection, and sends the next photo when it has its answer. No request may fail."""
    threads = max(1, min(clients, len(CORES) // 8))
    command = ["wrk", f"--threads={threads}", f"--connections={clients}", f"--duration={seconds}", "--timeout=120"]
    command += [f"--script={harness.ROOT}/benches/wrk.lua", f"http://127.0.0.1:{gateway.port}/inference?{query}"]
    cpu_before, (idle_before, all_before) = gateway.cpu_seconds(), idle_and_all_ticks()
    summary = json.loads(subprocess.check_output([*command, "--", *photos]).splitlines()[-1])
    cpu_seconds, (idle_after, all_after) = gateway.cpu_seconds() - cpu_before, idle_and_all_ticks()
    if summary["failed"] or not summary["answered"]:
        raise SystemExit(f"{clients} clients with {query}: {summary}")
    # One more request waits out the pictures that wrk has abandoned, so that they slow no later measurement.
    gateway.request(f"/inference?{query}", photos[0].read_bytes())
    elapsed = summary["microseconds"] / 1e6
    return Load(
        pictures_a_second=summary["answered"] / elapsed,
        gateway_cpu_ms=1000 * cpu_seconds / summary["answered"],
        gateway_share=cpu_seconds / elapsed / len(CORES),
        busy_share=1 - (idle_after - idle_before) / (all_after - all_before),
    )
