"""Installing what a command lacks: system packages with apt, Python packages in .deps."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterable
from pathlib import Path

from .fetch import fetch_conda_packages, host_platform, once
from .shell import DEPS, ROOT, announce, run, succeeds

Probe = Callable[[], bool]


def _program(name: str) -> Probe:
    return lambda: shutil.which(name) is not None


def _header(name: str) -> Probe:
    compiler = os.environ.get("CXX", "c++")
    source = f"#if !__has_include(<{name}>)\n#error\n#endif\n"
    return lambda: succeeds(compiler, "-E", "-x", "c++", "-", stdin=source)


# Each Debian package, and how to tell that what it provides is there from any source.
PROBES: dict[str, Probe] = {
    "g++": _program(os.environ.get("CXX", "c++")),
    "cmake": _program("cmake"),
    "ninja-build": _program("ninja"),
    "python3-venv": lambda: succeeds(sys.executable, "-c", "import ensurepip"),
    "python3-dev": Path(sysconfig.get_path("include"), "Python.h").exists,
    "pkgconf": _program("pkg-config"),
    "libhwy-dev": _header("hwy/highway.h"),
    "libgtest-dev": _header("gtest/gtest.h"),
    "libbenchmark-dev": _header("benchmark/benchmark.h"),
    "libmpfrc++-dev": _header("mpreal.h"),
    "googletest": Path("/usr/src/googletest/CMakeLists.txt").exists,
    "g++-aarch64-linux-gnu": _program("aarch64-linux-gnu-g++"),
    "qemu-user": _program("qemu-aarch64"),
    "ccache": _program("ccache"),
    "clang-22": _program("clang++-22"),
    "llvm-22": _program("llvm-symbolizer-22"),
    "libclang-rt-22-dev": lambda: any(Path("/usr/lib").glob("llvm-22/**/libclang_rt.fuzzer*.a")),
}

BUILD_PACKAGES = ["g++", "cmake", "ninja-build", "python3-venv"]
DEV_PACKAGES = [
    *BUILD_PACKAGES,
    "ccache",
    "python3-dev",
    "libgtest-dev",
    "libbenchmark-dev",
    "libmpfrc++-dev",
]

# llama.cpp's CPU build, and the libraries that its programs load.
_LLAMA_CPP = [
    "llama.cpp=9222=cpu_mkl*",
    "_openmp_mutex=4.5=*_kmp_llvm",
    "libgcc=16.2.0",
    "libstdcxx=16.2.0",
    "libvulkan-loader=1.4.357.0",
    "llvm-openmp=23.1.3",
    "mkl=2026.1.0",
    "openssl=3.6.5",
]


def system_packages(packages: Iterable[str]) -> None:
    missing = [package for package in packages if not PROBES[package]()]
    if not missing:
        return
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if not all(map(shutil.which, ["apt-get", *sudo])):
        sys.exit(f"Please install these, as Debian names them, and try again: {' '.join(missing)}")
    announce(f"Installing {' '.join(missing)}")
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"]
    # A broken third-party source fails the update without affecting these packages.
    succeeds(*apt, "update")
    run(*apt, "install", "--no-install-recommends", *missing)


def python_packages(*groups: str, environment: str = "venv") -> Path:
    """Install tools/requirements/<group>.txt in .deps/<environment>, and return its bin folder."""
    system_packages(["python3-venv"])
    venv = DEPS / environment
    once(venv, f"an environment for {venv}", lambda: run(sys.executable, "-m", "venv", venv))
    for group in groups:
        pins, stamp = ROOT / f"tools/requirements/{group}.txt", venv / f"{group}.installed"
        if not stamp.exists() or stamp.read_text() != pins.read_text():
            announce(f"Installing the Python packages in {pins.relative_to(ROOT)}")
            run(venv / "bin/python", "-m", "pip", "install", "--requirement", pins)
            shutil.copy(pins, stamp)
    return venv / "bin"


def conda_packages(name: str, *specs: str) -> Path:
    """Install the pinned packages, without their dependencies, in .deps/<name>."""
    return fetch_conda_packages(DEPS / name, host_platform(), list(specs))


def conda_python(version: str) -> Path:
    """Install that Python in .deps, and return its interpreter."""
    prefix, specs = DEPS / f"python-{version}", [f"python={version}", "pip"]
    return fetch_conda_packages(prefix, host_platform(), specs, alone=False) / "bin/python"


def llama_cpp() -> None:
    """Install llama.cpp in .deps. The pinned build needs MKL, so only x86-64 gets it."""
    if host_platform() == "linux-64":
        conda_packages("llama.cpp", *_LLAMA_CPP)
