"""Timing several implementations of one task against each other."""

import gc
import re
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import lanewise
import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Contender = Callable[[], Any]
OURS = "lanewise"
# A bystander whose time is that of reading a race's `bytes_read` from main memory.
MEMORY_LIMIT = "memory limit"
_BATCH_SECONDS = 0.005


@dataclass(frozen=True)
class Settings:
    threads: int
    isa: str | None
    rounds: int
    pattern: str
    precision: str = "exact"

    def wants(self, name: str) -> bool:
        return re.search(self.pattern, name) is not None

    def load_ours(self, model: bytes | str) -> lanewise.InferenceSession:
        return lanewise.InferenceSession(
            model, threads=self.threads, isa=self.isa, precision=self.precision
        )

    def their_options(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4
        return options

    def load_theirs(self, model: bytes | str) -> Any:
        return onnxruntime.InferenceSession(model, self.their_options(), ["CPUExecutionProvider"])


@dataclass(frozen=True)
class Race:
    """One task, and its implementations, the contenders. Each allocates its own result.

    Their first outputs must agree to within `tolerance` times the largest element. A tolerance of
    None skips that check, for results that are no array or are checked elsewhere.

    A peer is a contender that lanewise has to beat. The contenders named in `bystanders` are timed
    for information only: they are not checked, and do not count as peers.
    """

    name: str
    contenders: Mapping[str, Contender]
    tolerance: float | None
    bystanders: tuple[str, ...] = ()
    # Each contender returns its own seconds, so that it can leave its preparation out.
    self_timed: bool = False
    # Overrides Settings.rounds.
    rounds: int | None = None
    bytes_read: int | None = None


@dataclass(frozen=True)
class Result:
    name: str
    # For each contender, the seconds of one call in each round.
    samples: dict[str, list[float]]
    bystanders: tuple[str, ...]
    bytes_read: int | None = None

    @property
    def seconds(self) -> dict[str, float]:
        return {name: statistics.median(times) for name, times in self.samples.items()}

    def ratio_to(self, peer: str) -> float:
        """The peer's time over lanewise's, paired by round, since a machine's speed drifts."""
        pairs = zip(self.samples[peer], self.samples[OURS], strict=True)
        return statistics.median(theirs / ours for theirs, ours in pairs)

    @property
    def fastest_peer(self) -> str:
        peers = (name for name in self.seconds if name not in (OURS, *self.bystanders))
        return min(peers, key=self.ratio_to)

    @property
    def ratio(self) -> float:
        return self.ratio_to(self.fastest_peer)


def session_contenders(
    model: bytes | str, feed: Mapping[str, Array], settings: Settings
) -> dict[str, Contender]:
    ours = settings.load_ours(model)
    contenders: dict[str, Contender] = {OURS: lambda: ours.run(None, feed)}
    try:
        theirs = settings.load_theirs(model)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return contenders
    return contenders | {"onnxruntime": lambda: theirs.run(None, feed)}


def _check(race: Race, tolerance: float) -> None:
    def first_output(contender: Contender) -> Array:
        result = contender()
        return np.asarray(result[0] if isinstance(result, list) else result)

    ours = first_output(race.contenders[OURS])
    margin = tolerance * float(np.abs(ours[np.isfinite(ours)], dtype=np.float64).max(initial=0))
    for name, contender in race.contenders.items():
        if name in race.bystanders:
            continue
        theirs = first_output(contender)
        if theirs.dtype != ours.dtype or theirs.shape != ours.shape:
            raise AssertionError(f"{race.name}: {name} gives {theirs.dtype}{theirs.shape}")
        np.testing.assert_allclose(
            ours.astype(np.float64),
            theirs.astype(np.float64),
            rtol=0,
            atol=margin,
            err_msg=f"{race.name}: {name}",
        )


def _stopwatch(contender: Contender) -> Callable[[], float]:
    """Gives the seconds of one call, from a batch that is long enough to time."""
    timer = timeit.Timer(contender)
    calls = 1 + int(_BATCH_SECONDS / min(timer.repeat(3, 1)))

    def measure() -> float:
        timer.timeit(1 + calls // 4)
        return timer.timeit(calls) / calls

    return measure


def _time(race: Race, settings: Settings) -> Result:
    """Time the contenders in turn in each round, so that a drift in speed affects all alike."""
    timers = {
        name: contender if race.self_timed else _stopwatch(contender)
        for name, contender in race.contenders.items()
    }
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(race.rounds or settings.rounds):
        for name, timer in timers.items():
            if settings.threads > 1:
                time.sleep(0.1)  # Until the last contender's workers have stopped spinning.
            samples[name].append(timer())
    return Result(race.name, samples, race.bystanders, race.bytes_read)


def run_suite(races: Iterable[Race], settings: Settings) -> Iterable[Result]:
    import torch  # Here, so that write_cases.py can do without it.

    torch.set_num_threads(settings.threads)
    torch.set_grad_enabled(False)
    gc.freeze()  # Or each collection below would walk through all of PyTorch's objects.
    for race in races:
        if not settings.wants(race.name):
            continue
        if race.tolerance is not None:
            _check(race, race.tolerance)
        gc.collect()
        yield _time(race, settings)
    gc.unfreeze()
