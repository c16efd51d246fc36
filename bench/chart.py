"""Compare two runs of `tools/dev bench`, or two ISAs in one run, in a table and a chart.

A run is the file that --benchmark_out=FILE writes. With repetitions, the median counts.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

_NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


def read_times(path: Path) -> dict[str, float]:
    """The nanoseconds of each benchmark."""
    samples = defaultdict(list)
    try:
        for entry in json.loads(path.read_text())["benchmarks"]:
            is_sample = entry.get("aggregate_name", "median") == "median"
            if is_sample and not entry.get("error_occurred"):
                time = entry["real_time"] * _NANOSECONDS[entry["time_unit"]]
                samples[entry["run_name"]].append(time)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path} is not a run of Google Benchmark in JSON: {error!r}")
    return {name: statistics.median(times) for name, times in samples.items()}


def on_isa(times: dict[str, float], isa: str) -> dict[str, float]:
    """The times of one ISA's benchmarks, with the ISA removed from their names."""
    part = f"/{isa}/"
    return {name.replace(part, "/"): time for name, time in times.items() if part in name}


def draw(speedups: dict[str, float], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 1.2 + 0.18 * len(speedups)), layout="constrained")
    axes = figure.subplots()
    ratios = list(speedups.values())
    colors = ["#2a7ab0" if ratio >= 1 else "#c8553d" for ratio in ratios]
    bars = axes.barh(list(speedups), [ratio - 1 for ratio in ratios], left=1, color=colors)
    axes.bar_label(bars, [f" {ratio:.2f}x " for ratio in ratios], fontsize=7)
    axes.set_xscale("log", base=2)
    axes.set(title=title, xlim=(min(*ratios, 1) / 1.3, max(*ratios, 1) * 1.3))
    axes.set_ylim(len(ratios) - 0.4, -0.6)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(labelsize=7)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path, nargs="?")
    parser.add_argument("--isas", nargs=2, metavar=("BEFORE", "AFTER"))
    parser.add_argument("--output", type=Path, default=Path("chart.svg"), help="an .svg or a .png")
    arguments = parser.parse_args()
    if not arguments.after and not arguments.isas:
        parser.error("give a second run, or --isas")
    before = read_times(arguments.before)
    after = read_times(arguments.after or arguments.before)
    if arguments.isas:
        before, after = on_isa(before, arguments.isas[0]), on_isa(after, arguments.isas[1])
    ranked = sorted((before[name] / after[name], name) for name in before.keys() & after.keys())
    if not ranked:
        sys.exit("The two have no benchmark in common.")

    old, new = arguments.isas or (arguments.before.name, arguments.after.name)
    print(f"{'time in us':80}{old:>14}{new:>14}")
    for ratio, name in ranked:
        print(f"{name:80}{before[name] / 1e3:14.2f}{after[name] / 1e3:14.2f}{ratio:8.2f}x")
    mean = statistics.geometric_mean(ratio for ratio, _ in ranked)
    title = f"{new} against {old}: geometric mean {mean:.2f}x over {len(ranked)} benchmarks"
    print(title)
    draw({name: ratio for ratio, name in ranked}, title, arguments.output)


if __name__ == "__main__":
    main()
