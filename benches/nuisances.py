"""Clients that misbehave as real ones do. Each call is one connection, which ends by itself or when `stop` is set."""

import contextlib
import socket
import threading
from collections.abc import Iterator

MIB = 1 << 20


@contextlib.contextmanager
def posting(port: int, query: str, header: str) -> Iterator[socket.socket]:
    """A connection on which a POST's head has been sent. The gateway may cut it off at any time."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(f"POST /inference?{query} HTTP/1.1\r\nHost: soak\r\n{header}\r\n\r\n".encode())
        with contextlib.suppress(OSError):
            yield connection


def leave(port: int, picture: bytes, stop: threading.Event) -> None:
    """Gives up after 0.4 seconds."""
    with posting(port, "", f"Content-Length: {len(picture)}") as connection:
        connection.sendall(picture)
        stop.wait(0.4)


def stall(port: int, stop: threading.Event) -> None:
    """Starts a chunked upload, and then stays connected and silent until the gateway closes."""
    with posting(port, "", "Transfer-Encoding: chunked") as connection:
        connection.sendall(b"3\r\nabc\r\n")
        while connection.recv(4096) and not stop.is_set():
            pass


def trickle(port: int, stop: threading.Event) -> None:
    """Sends all but the last of 64 MiB at once, and the rest just fast enough for --client-timeout."""
    with posting(port, "", f"Content-Length: {64 * MIB}") as connection:
        for _ in range(63):
            connection.sendall(bytes(MIB))
        for _ in range(MIB // 8192 - 1):
            if stop.wait(1):
                return
            connection.sendall(bytes(8192))


def read_slowly(port: int, picture: bytes, stop: threading.Event) -> None:
    """Asks for an inline overlay, and reads it at 2 KB a second for up to two minutes."""
    with posting(port, "overlay=inline", f"Content-Length: {len(picture)}") as connection:
        connection.sendall(picture)
        for _ in range(120):
            if not connection.recv(2000) or stop.wait(1):
                return
