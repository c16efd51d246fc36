"""A suite's results as a table, JSON and a chart."""

import json
import statistics
from collections.abc import Iterable
from pathlib import Path

import lanewise
import numpy as np
import onnxruntime
import torch
from matplotlib.figure import Figure

from .race import MEMORY_LIMIT, OURS, Result, Settings

_COLUMNS = (OURS, "onnxruntime", "torch", "numpy", "openvino")
_COLUMNS_OF_SUITE = {
    "language": (OURS, "onnxruntime", "genai", "llama.cpp"),
    "sweep": (OURS, "onnxruntime", "one thread"),
    "plugin": (OURS, "onnxruntime", "own session"),
}
_MOST_BARS = 90


def _chart(title: str, results: list[Result], path: Path) -> None:
    figure = Figure(figsize=(8, 1.2 + 0.24 * len(results)), layout="constrained")
    axes = figure.subplots()
    ratios = [result.ratio for result in results]
    bars = axes.barh(
        [result.name for result in results],
        ratios,
        color=["#2a7ab0" if ratio >= 1 else "#c8553d" for ratio in ratios],
    )
    axes.bar_label(
        bars, [f" {result.ratio:.2f}x {result.fastest_peer}" for result in results], fontsize=8
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(
        title=title,
        xlabel="fastest peer's time / lanewise's",
        xlim=(0, 1.3 * max(ratios)),
        ylim=(len(results) - 0.4, -0.6),
    )
    figure.savefig(path)


def _share_of_bandwidth(result: Result) -> str:
    if result.bytes_read is None:
        return ""
    bandwidth = result.bytes_read / result.seconds[MEMORY_LIMIT]
    share = result.ratio_to(MEMORY_LIMIT)
    return f"  reads {result.bytes_read / 1e6:.0f} MB at {share:.0%} of {bandwidth / 1e9:.1f} GB/s"


def publish(suite: str, running: Iterable[Result], settings: Settings, folder: Path) -> None:
    columns = _COLUMNS_OF_SUITE.get(suite, _COLUMNS)
    print(f"{'time in us':60}{''.join(f'{name:>13}' for name in columns)}{'ratio':>9}")
    results = []
    for result in running:
        times = (
            f"{result.seconds[name] * 1e6:13.2f}" if name in result.seconds else f"{'-':>13}"
            for name in columns
        )
        print(f"{result.name:60}{''.join(times)}{result.ratio:8.2f}x{_share_of_bandwidth(result)}")
        results.append(result)
    if not results:
        return
    mean = statistics.geometric_mean(result.ratio for result in results)
    worst = min(results, key=lambda result: result.ratio)
    print(f"geometric mean {mean:.2f}x, worst {worst.ratio:.2f}x ({worst.name})")

    for bystander in dict.fromkeys(name for result in results for name in result.bystanders):
        beside = [r.ratio_to(bystander) for r in results if bystander in r.seconds]
        average = statistics.geometric_mean(beside)
        print(f"against {bystander}: geometric mean {average:.2f}x, worst {min(beside):.2f}x")

    document = {
        "suite": suite,
        "cpu": lanewise.cpu_name(),
        "isa": settings.isa or lanewise.available_isas()[-1],
        "threads": settings.threads,
        "precision": settings.precision,
        "versions": {
            module.__name__: module.__version__ for module in (lanewise, onnxruntime, torch, np)
        },
        "geometric_mean": mean,
        "worst": worst.ratio,
        "cases": [
            {
                "name": r.name,
                "seconds": r.seconds,
                "fastest_peer": r.fastest_peer,
                "ratio": r.ratio,
                "ratios": {name: r.ratio_to(name) for name in r.seconds if name != OURS},
            }
            | ({} if r.bytes_read is None else {"bytes_read": r.bytes_read})
            for r in results
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{suite}.json").write_text(json.dumps(document, indent=2) + "\n")
    title = f"{suite}: geometric mean {mean:.2f}x"
    if len(results) > _MOST_BARS:
        title += f" over {len(results)} cases; the {_MOST_BARS} worst"
        results = sorted(results, key=lambda result: result.ratio)[:_MOST_BARS]
    _chart(title, results, folder / f"{suite}.svg")
