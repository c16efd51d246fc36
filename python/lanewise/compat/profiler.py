"""A session's profile, as the trace file that ONNX Runtime writes and Perfetto opens."""

import json
import os
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from .environment import CPU

# ONNX Runtime's limit. Later events are dropped.
_MOST_EVENTS = 1_000_000


class Profiler:
    """`steps` has the operators and the nodes of each step in the session's plan."""

    def __init__(self, prefix: str, steps: list[tuple[str, str]]) -> None:
        self.start_time_ns = time.time_ns()
        self._origin = time.monotonic_ns()
        self._path = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        self._steps = steps
        self._events: list[dict[str, Any]] = []

    def record(self, start: int, end: int, steps: list[tuple[int, int, int]]) -> None:
        """Take the times of a run, and the index and times of each step in it."""
        for step, step_start, step_end in steps:
            operators, nodes = self._steps[step]
            arguments = {"op_name": operators, "provider": CPU}
            self._add("Node", f"{nodes}_kernel_time", step_start, step_end, arguments)
        self._add("Session", "model_run", start, end, {})

    def _add(
        self, category: str, name: str, start: int, end: int, arguments: dict[str, str]
    ) -> None:
        if len(self._events) < _MOST_EVENTS:
            self._events.append(
                {
                    "cat": category,
                    "pid": os.getpid(),
                    "tid": threading.get_native_id(),
                    "dur": (end - start) // 1000,
                    "ts": (start - self._origin) // 1000,
                    "ph": "X",
                    "name": name,
                    "args": arguments,
                }
            )

    def write(self) -> str:
        """Return the file's path."""
        unfinished = Path(f"{self._path}.partial")
        try:
            unfinished.write_text(json.dumps(self._events))
            unfinished.replace(self._path)
        finally:
            unfinished.unlink(missing_ok=True)
        return self._path
