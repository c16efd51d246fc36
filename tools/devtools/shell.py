"""Running programs, and where things are kept."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
BUILD = ROOT / "build"

Argument = str | Path

_started = time.monotonic()


def announce(step: str) -> None:
    minutes, seconds = divmod(round(time.monotonic() - _started), 60)
    print(f"==> [{minutes}:{seconds:02}] {step}", file=sys.stderr, flush=True)


def run(*command: Argument, env: Mapping[str, str] | None = None, cwd: Path = ROOT) -> None:
    """Stop with the command's line if it fails."""
    status = subprocess.run(command, cwd=cwd, env=os.environ | dict(env or {})).returncode
    if status != 0:
        sys.exit(f"Failed with status {status}: {shlex.join(map(str, command))}")


def output(*command: Argument, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE).stdout


def succeeds(*command: Argument, stdin: str = "") -> bool:
    try:
        return subprocess.run(command, input=stdin, text=True, capture_output=True).returncode == 0
    except OSError:
        return False


def cpu_count() -> int:
    return len(os.sched_getaffinity(0))


def require_size(what: str, size: int, megabytes: int) -> None:
    print(f"{what}: {size / 1e6:.2f} MB")
    if size >= megabytes * 1e6:
        sys.exit(f"{what} must stay under {megabytes} MB.")
