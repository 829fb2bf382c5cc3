import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    """What a command prints. It must succeed."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def wait_until(what, done):
    give_up = time.monotonic() + 120
    while not done():
        assert time.monotonic() < give_up, f"gave up waiting until {what}"
        time.sleep(0.5)
