"""The command line of tools/dev, and its short commands."""

import argparse
import inspect
import shutil
from collections.abc import Callable
from pathlib import Path

from . import cmake, emulation, install, lint, operator_table, packages, sanitizers
from .shell import ROOT, output, run


def demo(_: list[str]) -> None:
    """Build, then classify handwritten digits on each ISA."""
    install.system_packages(install.BUILD_PACKAGES)
    folder = cmake.configure("release", "LANEWISE_BUILD_EXAMPLES=ON")
    cmake.build(folder, "lanewise_command", "classify_digits")
    run(folder / "bin/classify_digits", ROOT / "examples/digits")
    print(f"\nThe command is {(folder / 'bin/lanewise').relative_to(ROOT)}.")


def test(ctest_arguments: list[str]) -> None:
    """Build and run the tests, on each ISA of this CPU. Arguments go to CTest."""
    folder = cmake.configure_with_tests()
    cmake.build(folder)
    cmake.ctest(folder, *ctest_arguments)


def _package_in(folder: Path) -> dict[str, str]:
    """The environment in which Python imports lanewise from a build folder."""
    return {"PYTHONPATH": str(folder / "python")}


def bench(arguments: list[str]) -> None:
    """Time the kernels. Arguments go to Google Benchmark, such as --benchmark_filter=Exp."""
    folder = cmake.configure_with_tests()
    cmake.build(folder, "lanewise_bench", "lanewise_command", "lanewise_python")
    python, package = install.python_packages("test") / "python", _package_in(folder)
    shutil.rmtree(folder / "bench/cases", ignore_errors=True)
    run(python, "-Wignore", "bench/write_cases.py", folder / "bench/cases", env=package)
    # The variable holds oneDNN to one thread, like the rest.
    run(folder / "bin/lanewise_bench", *arguments, env={"OMP_NUM_THREADS": "1"}, cwd=Path.cwd())


def accuracy(arguments: list[str]) -> None:
    """Find each function's worst error. See `tools/dev accuracy --help`."""
    folder = cmake.configure_with_tests()
    cmake.build(folder, "lanewise_accuracy")
    run(folder / "bin/lanewise_accuracy", *arguments)


def chart(arguments: list[str]) -> None:
    """Compare two runs of `bench`, or two ISAs in one. See `tools/dev chart --help`."""
    python = install.python_packages("chart") / "python"
    run(python, ROOT / "bench/chart.py", *arguments, cwd=Path.cwd())


def _run_beside_peers(script: str, arguments: list[str], group: str = "peers") -> None:
    folder = cmake.configure_with_tests()
    cmake.build(folder, "lanewise_python")
    python = install.python_packages(group, environment=group) / "python"
    run(python, script, *arguments, env=_package_in(folder))


def compare(arguments: list[str]) -> None:
    """Race ONNX Runtime, PyTorch and NumPy from Python. See `tools/dev compare --help`."""
    install.llama_cpp()
    _run_beside_peers("bench/compare.py", arguments)


def models(names: list[str]) -> None:
    """Export real models, and hold their results to ONNX Runtime's and PyTorch's."""
    _run_beside_peers("bench/check_models.py", names)
    if not names:
        _run_beside_peers("bench/check_quantized.py", [])
        _run_beside_peers("bench/check_language.py", [])
        _run_beside_peers("examples/chat.py", ["--tokens", "40"])
    _run_beside_peers("examples/sentence_similarity.py", [])


def published(arguments: list[str]) -> None:
    """Hold published speech, OCR and detection models to ONNX Runtime, and race it on them."""
    _run_beside_peers("bench/compare.py", ["published", *arguments])


def applications(arguments: list[str]) -> None:
    """Run five programs that were written for ONNX Runtime on it and on the stand-in."""
    _run_beside_peers("bench/applications.py", arguments, "applications")


def precision(_: list[str]) -> None:
    """Measure the fast precision's error on trained models, beside that of bfloat16."""
    _run_beside_peers("bench/check_precision.py", [])


def operators(_: list[str]) -> None:
    """Write the operators' types and codebooks again from ONNX's, and then docs/operators.md."""
    for script in ("type_histories.py", "gguf_codebooks.py"):
        run(install.python_packages("test") / "python", "-P", f"tools/devtools/{script}")
    folder = cmake.configure_with_tests()
    cmake.build(folder, "lanewise_command")
    operator_table.PAGE.write_text(
        operator_table.render(output(folder / "bin/lanewise", "ops", "--json"))
    )


def scale(arguments: list[str]) -> None:
    """Measure huge graphs and tensors, each driver's growth, and a model's memory. Needs 12 GB."""
    _run_beside_peers("bench/scale.py", arguments)


def coefficients(_: list[str]) -> None:
    """Fit the polynomials of the math kernels again."""
    run(install.python_packages("test", "generate") / "python", "tools/coefficients/generate.py")
    lint.format_sources([])


def digits(_: list[str]) -> None:
    """Train the demo's model again."""
    run(install.python_packages("test", "generate") / "python", "examples/digits/train.py")


COMMANDS: dict[str, Callable[[list[str]], None]] = {
    "demo": demo,
    "test": test,
    "bench": bench,
    "chart": chart,
    "compare": compare,
    "models": models,
    "published": published,
    "applications": applications,
    "precision": precision,
    "accuracy": accuracy,
    "format": lint.format_sources,
    "lint": lint.lint,
    "test-packages": packages.test_packages,
    "release": packages.release,
    "build-sanitized": sanitizers.build,
    "test-threads": sanitizers.test_threads,
    "test-memory": sanitizers.test_memory,
    "fuzz": sanitizers.fuzz,
    "operators": operators,
    "scale": scale,
    "test-old-x86": emulation.x86,
    "test-arm": emulation.arm,
    "coefficients": coefficients,
    "digits": digits,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tools/dev",
        description="Each command installs what it lacks. Downloads go in .deps, builds in build.",
        epilog="\n".join(f"  {name:17}{command.__doc__}" for name, command in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on by the command")
    arguments = parser.parse_args()
    command = COMMANDS[arguments.command]
    if arguments.arguments and "_" in inspect.signature(command).parameters:
        parser.error(f"{arguments.command} takes no arguments")
    try:
        command(arguments.arguments)
    except KeyboardInterrupt:
        raise SystemExit(130) from None
