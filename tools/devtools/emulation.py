"""Tests on emulated CPUs. QEMU can check results, but says nothing about speed."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cmake, install
from .shell import announce, cpu_count, output, run

# Each QEMU model, and the best ISA that lanewise must find on it.
# Like the stock virtual CPUs x86-64-v2 and x86-64-v3, the last two lack AES and PCLMUL.
X86_MODELS = {"qemu64": "baseline", "Nehalem": "sse4", "Haswell,-aes,-pclmulqdq": "avx2"}
# These models lack a feature that the next ISA needs. Only the choice of ISA is checked on them.
X86_PARTIAL_MODELS = {"Haswell,-fma": "sse4", "Haswell,-xsave": "sse4", "Penryn": "baseline"}
ARM_MODELS = {"cortex-a72": "neon", "max,sve128=on": "sve", "max,sve512=on": "sve"}
# NEON with the dot product instruction, which only the integer products use.
ARM_DOT_MODEL = "cortex-a76"


def _require_choice(info_json: str, model: str, isa: str) -> None:
    chosen = json.loads(info_json)["chosen"]
    if chosen != isa:
        sys.exit(f"On {model}, lanewise chose {chosen} and not {isa}.")


def x86(_: list[str]) -> None:
    """Run every kernel on old x86 CPUs, where a wider instruction would be illegal."""
    install.system_packages(["qemu-user"])
    folder = cmake.configure_with_tests()
    cmake.build(folder, "lanewise_command", "kernels_test", "runtime_test")

    for model, isa in (X86_MODELS | X86_PARTIAL_MODELS).items():
        command = ("qemu-x86_64", "-cpu", f"{model},check=off", folder / "bin/lanewise")
        _require_choice(output(*command, "info", "--json"), model, isa)

    def smoke(model: str) -> None:
        isa = X86_MODELS[model]
        announce(f"Smoke run as {model}")
        qemu = ("qemu-x86_64", "-cpu", f"{model},check=off")
        # QEMU reads the lanes that an AVX2 load masks off, so guard pages must allow reads.
        env = {"LANEWISE_READABLE_GUARDS": "1"} if isa == "avx2" else {}
        run(
            *qemu,
            folder / "bin/kernels_test",
            "--gtest_brief=1",
            f"--gtest_filter=*/{isa}",
            env=env,
        )
        run(*qemu, folder / "bin/runtime_test", "--gtest_brief=1", env=env)

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(smoke, X86_MODELS))


def arm(ctest_arguments: list[str]) -> None:
    """Cross-build everything for AArch64, and test it on NEON and on SVE at two widths."""
    install.system_packages(
        [*install.DEV_PACKAGES, "g++-aarch64-linux-gnu", "qemu-user", "googletest"]
    )
    folder = cmake.configure_with_tests("aarch64")
    cmake.build(folder)
    emulator = Path(folder, "emulator").read_text().split("\n")
    for model, isa in ARM_MODELS.items():
        announce(f"Testing {isa} on {model}")
        info = output(*emulator, "-cpu", model, folder / "bin/lanewise", "info", "--json")
        _require_choice(info, model, isa)
        # The SVE models skip the tests that run on NEON, LongWork among them: the first model has
        # already run those.
        on_neon = ":*/neon:*/LongWork.*" if isa == "sve" else ""
        env = {"QEMU_CPU": model, "GTEST_FILTER": "-Fork.*" + on_neon}
        cmake.ctest(folder, *ctest_arguments, env=env)

    announce(f"Testing the dot product on {ARM_DOT_MODEL}")
    on_model = (*emulator, "-cpu", ARM_DOT_MODEL)
    if json.loads(output(*on_model, folder / "bin/lanewise", "info", "--json"))["features"] != [
        "dotprod"
    ]:
        sys.exit(f"On {ARM_DOT_MODEL}, lanewise did not find the dot product.")
    tests = "--gtest_filter=*IntegerProducts*/neon_features:*Blockwise*/neon_features:*SameBits*"
    run(*on_model, folder / "bin/kernels_test", "--gtest_brief=1", tests)
