"""Formatting and static checks."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cmake, install
from .shell import ROOT, announce, cpu_count, output, run

# What each folder's files may include, besides the standard library, the folder and lanewise/.
MAY_INCLUDE = {
    "include": set(),
    "platform": set(),
    "core": {"platform", "sanitizer", "xxhash.h"},
    "kernels": {"core", "hwy"},
    "dispatch": {"platform", "core", "kernels", "hwy"},
    "proto": {"core", "google", "lanewise_onnx.pb.h"},
    "opset": {"core", "kernels", "dispatch", "operator_lists.inc"},
    "runtime": {"core", "kernels", "dispatch", "proto", "opset"},
    "plugins": {"onnxruntime_cxx_api.h"},
    "python": {"nanobind", "numpy"},
}
# Only platform/ may include the operating system's headers. Those are the ones in sys/, <csignal>,
# and all that end in .h except these, which come with the compiler.
COMPILER_HEADERS = {"stddef.h", "stdint.h", "xmmintrin.h"}
# The only headers of proto/ that other layers may include, so they must not include protobuf's.
PROTOBUF_FREE = {"proto/external_data.h", "proto/reader.h"}


def sources(*patterns: str) -> list[str]:
    listed = output("git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns)
    return [name for name in listed.splitlines() if (ROOT / name).exists()]


def _is_system_header(path: str) -> bool:
    plain_c = path.endswith(".h") and "/" not in path and path not in COMPILER_HEADERS
    return plain_c or path.startswith("sys/") or path == "csignal"


def layering_faults() -> list[str]:
    faults = []
    for name in sources("*.h", "*.cc"):
        layer = name.split("/")[0]
        if layer not in MAY_INCLUDE:
            continue
        allowed = {layer} | ({"core"} if name in PROTOBUF_FREE else MAY_INCLUDE[layer])
        for bracket, path in re.findall(
            r'^#include ([<"])(.*)[>"]', (ROOT / name).read_text(), re.M
        ):
            top = path.split("/")[0]
            standard = bracket == "<" and top in (path, "sys")
            sealed = layer != "proto" or name in PROTOBUF_FREE
            leaks = sealed and top == "proto" and path not in PROTOBUF_FREE
            if bracket == "<" and layer != "platform" and _is_system_header(path):
                faults.append(f"{name} may not include {path}; put the system's call in platform/")
            elif leaks or not (standard or top == "lanewise" or top in allowed):
                faults.append(f"{name} may not include {path}")
    return faults


def format_sources(_: list[str]) -> None:
    """Format all C++ and Python."""
    tools = install.python_packages("lint")
    run(tools / "clang-format", "-i", *sources("*.h", "*.c", "*.cc"))
    run(tools / "ruff", "format", "--quiet")
    run(tools / "ruff", "check", "--quiet", "--fix")


def _clang_tidy(tools: Path, only: list[str]) -> None:
    folder = cmake.configure_with_tests()
    cmake.build(folder, "lanewise_proto")
    commands = (folder / "compile_commands.json").read_text()
    compiled = [Path(entry["file"]) for entry in json.loads(commands)]
    # Clang knows none of GCC's options for scheduling, registers, layout and copying memory.
    database = folder / "tidy"
    database.mkdir(exist_ok=True)
    commands = re.sub(
        r" -(fsched|fno-tree|fno-reorder|falign-jumps|mstringop)[\w=-]*", "", commands
    )
    (database / "compile_commands.json").write_text(commands)

    def holds_any(unit: Path, names: list[str]) -> bool:
        """Most sources are compiled as part of a file that includes several."""
        members = unit.read_text() if unit.parent.name == "Unity" else f'"{unit}"'
        return any(f'"{ROOT / name}"' in members for name in names)

    wanted = only or sources("*.c", "*.cc")
    names = [str(unit) for unit in compiled if holds_any(unit, wanted)]
    if not names:
        sys.exit(f"No source file that is compiled is among {only}.")
    announce(f"clang-tidy on {len(names)} units")

    def check(name: str) -> None:
        # The kernels' source is the same for each target, so the widest and the narrowest serve.
        targets = "-DHWY_DISABLED_TARGETS=(~(HWY_SSE2|HWY_AVX3|HWY_NEON_WITHOUT_AES))"
        extra = ["-w", "-Qunused-arguments", "-UHWY_DISABLED_TARGETS", targets]
        run(
            tools / "clang-tidy",
            "--quiet",
            f"--config-file={ROOT / '.clang-tidy'}",
            "-p",
            database,
            *(f"--extra-arg={a}" for a in extra),
            name,
        )

    with ThreadPoolExecutor(cpu_count()) as pool:
        # All are started before any is awaited, so that one run shows every finding.
        for checking in [pool.submit(check, name) for name in names]:
            checking.result()


def lint(only: list[str]) -> None:
    """Check formatting, includes, types and the workflow. Arguments limit clang-tidy's files."""
    tools = install.python_packages("test", "lint")
    announce("Includes, clang-format, ruff, mypy and actionlint")
    if faults := layering_faults():
        sys.exit("\n".join(faults))
    run(tools / "clang-format", "--dry-run", "--Werror", *sources("*.h", "*.c", "*.cc"))
    run(tools / "ruff", "format", "--check")
    run(tools / "ruff", "check")
    run(tools / "mypy")
    actionlint = install.conda_packages("actionlint", "actionlint=1.7.12") / "bin/actionlint"
    run(actionlint, *sources(".github/workflows/*.yml"))
    _clang_tidy(tools, only)
