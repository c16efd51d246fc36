"""Tests and fuzzing under the sanitizers."""

import argparse
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cmake, install
from .shell import announce, cpu_count, run, succeeds

LAYERS = ("platform", "core", "kernels", "dispatch", "proto", "opset", "runtime")
PROGRAMS = [f"{layer}_test" for layer in LAYERS]
FUZZERS = ("run", "load", "npy")


def _launcher() -> list[str]:
    """GCC 12's sanitizers cannot map their shadow memory where addresses are randomised widely."""
    launcher = ["setarch", platform.machine(), "--addr-no-randomize"]
    return launcher if succeeds(*launcher, "true") else []


def _build_for_threads() -> Path:
    folder = cmake.configure_with_tests("tsan")
    cmake.build(folder, "dispatch_test", "runtime_test")
    return folder


def _build_for_memory() -> Path:
    folder = cmake.configure_with_tests("asan")
    cmake.build(folder, *PROGRAMS)
    return folder


def build(_: list[str]) -> None:
    """Build what test-threads and test-memory run."""
    _build_for_memory()
    _build_for_threads()


def test_threads(_: list[str]) -> None:
    """Run the thread pool and concurrent runs under ThreadSanitizer."""
    folder = _build_for_threads()
    for program, tests in (
        ("dispatch_test", "Thread*"),
        ("runtime_test", "Sessions.*:SharedContext.*:CApi.*:Stress.Threads*"),
    ):
        run(
            *_launcher(),
            folder / "bin" / program,
            "--gtest_brief=1",
            f"--gtest_filter={tests}",
            env={"TSAN_OPTIONS": "allocator_may_return_null=1"},
        )


def test_memory(_: list[str]) -> None:
    """Run the unit tests under AddressSanitizer and UndefinedBehaviorSanitizer."""
    folder = _build_for_memory()
    # Some tests ask for more memory than there is. The leak check needs ptrace, which containers
    # often forbid.
    env = {"ASAN_OPTIONS": "allocator_may_return_null=1:detect_leaks=0"}
    with ThreadPoolExecutor(cpu_count()) as pool:
        list(
            pool.map(
                lambda name: run(*_launcher(), folder / "bin" / name, "--gtest_brief=1", env=env),
                PROGRAMS,
            )
        )


def fuzz(arguments: list[str]) -> None:
    """Fuzz loading, running and the .npy reader. See `tools/dev fuzz --help`."""
    parser = argparse.ArgumentParser(prog="tools/dev fuzz")
    parser.add_argument("--only", choices=FUZZERS, action="append")
    parser.add_argument("--minutes", type=float, default=30, help="for each")
    options = parser.parse_args(arguments)
    install.system_packages(["clang-22", "libclang-rt-22-dev", "llvm-22"])
    folder = cmake.configure_with_tests("fuzz")
    cmake.build(folder, *(f"{name}_fuzzer" for name in FUZZERS))
    corpus = folder / "corpus"
    if not corpus.exists():
        tests = cmake.configure_with_tests()
        cmake.build(tests)
        python, package = install.python_packages("test") / "python", str(tests / "python")
        run(python, "tests/fuzz/write_seeds.py", tests, corpus, env={"PYTHONPATH": package})
    for name in options.only or FUZZERS:
        announce(f"Fuzzing {name}. An input that fails is saved in {folder}.")
        limits = (f"-max_total_time={round(options.minutes * 60)}", "-timeout=60", "-max_len=70000")
        run(folder / f"bin/{name}_fuzzer", *limits, f"-artifact_prefix={folder}/", corpus / name)
