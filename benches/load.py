"""Ten times the gateway's capacity for two minutes, and then a Triton that is killed under load."""

import json
import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor

import harness

SIZES = [(640, 480)] * 6 + [(1366, 768)] * 3 + [(4000, 3000)]
OVERLOAD, OVERLOAD_SECONDS, WINDOWS = 10, 120, 6
MAX_CLIENTS = 256


class Clients:
    def __init__(self, gateway: harness.Server, pictures: list[bytes]) -> None:
        self.gateway = gateway
        self.pictures = pictures
        self.expected = [json.loads(gateway.request("/inference", picture)[1])["detections"] for picture in pictures]

    def send(self, number: int) -> str:
        """The status, or what was wrong with the exchange."""
        index = number % len(self.pictures)
        try:
            status, body = self.gateway.request("/inference", self.pictures[index])
        except OSError as error:
            return type(error).__name__
        return "wrong" if status == 200 and json.loads(body)["detections"] != self.expected[index] else str(status)


def capacity(clients: Clients, count: int = 100) -> float:
    """Pictures a second, from eight clients that each wait for their answer."""
    started = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(clients.send, range(count))) == {"200"}
    return count / (time.monotonic() - started)


def overload(clients: Clients, rate: float) -> None:
    """Requests leave on time, whether or not earlier ones were answered."""
    started, count = time.monotonic(), int(rate * OVERLOAD_SECONDS)
    sent: list[Future[str]] = []
    memory, slowest_probe = [0] * WINDOWS, 0.0
    with ThreadPoolExecutor(MAX_CLIENTS) as pool:
        for number in range(count):
            time.sleep(max(0, started + number / rate - time.monotonic()))
            sent.append(pool.submit(clients.send, number))
            window = number * WINDOWS // count
            memory[window] = max(memory[window], clients.gateway.mebibytes("VmRSS"))
            if number % 50 == 0:
                asked = time.monotonic()
                assert clients.gateway.request("/readyz")[0] == clients.gateway.request("/metrics")[0] == 200
                slowest_probe = max(slowest_probe, time.monotonic() - asked)
        print(f"sent {count / (time.monotonic() - started):.1f} a second")
    print(f"answers: {dict(Counter(request.result() for request in sent))}")
    print(f"most memory in each {OVERLOAD_SECONDS // WINDOWS} s: {memory} MiB")
    print(f"slowest /readyz and /metrics together: {slowest_probe * 1000:.0f} ms")


def main() -> None:
    args, port = harness.parser(__doc__).parse_args(), harness.free_port()
    pictures = [harness.jpeg(args.photo, *size) for size in SIZES]
    with (
        harness.triton(port, f"yolo={args.model.resolve()},names") as triton,
        harness.gateway(port, "--model=yolo") as gateway,
    ):
        clients = Clients(gateway, pictures)
        rate = capacity(clients)
        print(f"capacity: {rate:.1f} a second")
        overload(clients, OVERLOAD * rate)

        stop, give_up = threading.Event(), time.monotonic() + 90

        def keep_sending() -> list[tuple[float, str]]:
            answers: list[tuple[float, str]] = []
            while not stop.wait(0.05) and time.monotonic() < give_up:
                status = clients.send(len(answers))
                answers.append((time.monotonic(), status))
            return answers

        with ThreadPoolExecutor(4) as pool:
            senders = [pool.submit(keep_sending) for _ in range(4)]
            time.sleep(3)
            os.killpg(triton.process.pid, signal.SIGKILL)
            time.sleep(3)
            with harness.triton(port, f"yolo={args.model.resolve()},names"):
                ready = time.monotonic()
                time.sleep(8)
                stop.set()
                answers = sorted(answer for sender in senders for answer in sender.result())
        first = min(at for at, status in answers if at > ready and status == "200") - ready
        last = max(at for at, status in answers if status != "200") - ready
        print(f"across the kill: {dict(Counter(status for _, status in answers))}")
        print(f"after Triton was ready again: last failure at {last:.2f} s, first right answer at {first:.2f} s")


if __name__ == "__main__":
    main()
