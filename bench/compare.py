"""Race lanewise against ONNX Runtime, PyTorch and NumPy. Run it as `tools/dev compare`."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

SUITES = (
    "overhead",
    "math",
    "stream",
    "matmul",
    "rows",
    "chains",
    "models",
    "quantized",
    "language",
    "assorted",
    "published",
    "sweep",
    "plugin",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)"
    )
    parser.add_argument(
        "--case", type=Path, action="append", default=[], help="an ONNX backend-test folder to race"
    )
    parser.add_argument(
        "--filter", default="", help="only the cases whose name matches this regular expression"
    )
    parser.add_argument("--threads", type=int, default=1, help="for every contender")
    parser.add_argument("--isa", help="lanewise's; the peers keep their own choice")
    parser.add_argument(
        "--precision",
        choices=("exact", "fast"),
        default="exact",
        help="lanewise's; fast suits the models suite",
    )
    parser.add_argument(
        "--llama-cpp",
        type=Path,
        default=Path(__file__).resolve().parents[1] / ".deps/llama.cpp/bin",
        metavar="FOLDER",
        help="holds llama-bench and llama-quantize (default: conda-forge's, built without AVX)",
    )
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument(
        "--output", type=Path, default=Path("build/compare"), help="for SUITE.json and SUITE.svg"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # The peers read these when they are imported. A forced core type would slow NumPy.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(arguments.threads)
    # Turn telemetry off: OpenVINO's by blocking its import, onnxruntime-genai's by a variable.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from races import (
        assorted,
        chains,
        elementwise,
        language,
        models,
        overhead,
        plugin,
        published,
        quantized,
        report,
        structured,
        sweep,
    )
    from races.race import Race, Settings, run_suite

    settings = Settings(
        arguments.threads, arguments.isa, arguments.rounds, arguments.filter, arguments.precision
    )
    builders: dict[str, Callable[[Settings], Iterable[Race]]] = {
        "overhead": overhead.suite,
        "math": elementwise.math_suite,
        "stream": elementwise.stream_suite,
        "matmul": structured.matmul_suite,
        "rows": structured.rows_suite,
        "chains": chains.suite,
        "models": models.suite,
        "quantized": quantized.suite,
        "language": partial(language.suite, llama_cpp_programs=arguments.llama_cpp.resolve()),
        "assorted": assorted.suite,
        "published": published.suite,
        "sweep": sweep.suite,
        "plugin": plugin.suite,
    }
    suites = {
        name: builders[name](settings)
        for name in arguments.suites or ([] if arguments.case else SUITES)
    }
    suites |= {folder.name: overhead.from_folder(folder, settings) for folder in arguments.case}
    for name, races in suites.items():
        print(f"\n{name}", file=sys.stderr)
        report.publish(name, run_suite(races, settings), settings, arguments.output)


if __name__ == "__main__":
    main()
