"""Configuring and building the CMake presets."""

import os
import shutil
from pathlib import Path

from . import install
from .shell import BUILD, DEPS, ROOT, announce, cpu_count, run

# With ccache, the presets that compile the same code with the same flags share the work.
CCACHE = {
    "CCACHE_DIR": os.environ.get("CCACHE_DIR", str(DEPS / "ccache")),
    # The wheel's newer CMake puts -std elsewhere on the line, which ccache takes for a change.
    "CCACHE_IGNOREOPTIONS": "-std=c++20",
}
WERROR = "ON" if os.environ.get("CI") else "OFF"


def configure(preset: str, *definitions: str) -> Path:
    """Return the build folder. CMake itself notices later changes to its files."""
    folder = BUILD / preset
    options = [f"-D{definition}" for definition in definitions]
    if shutil.which("ccache"):
        options.append("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
    options.append(f"-DLANEWISE_WERROR={WERROR}")
    stamp, settings = (
        folder / "configured-with",
        repr(options) + (ROOT / "CMakePresets.json").read_text(),
    )
    if not stamp.exists() or stamp.read_text() != settings:
        announce(f"Configuring {preset}")
        generator = [] if (folder / "CMakeCache.txt").exists() else ["-G", "Ninja"]
        run("cmake", "--preset", preset, *generator, *options)
        stamp.write_text(settings)
    return folder


def configure_with_tests(preset: str = "dev", *definitions: str) -> Path:
    install.system_packages(install.DEV_PACKAGES)
    python = install.python_packages("test") / "python"
    return configure(
        preset, f"Python3_EXECUTABLE={python}", f"Python_EXECUTABLE={python}", *definitions
    )


def build(folder: Path, *targets: str) -> None:
    announce(f"Building {' '.join(targets) or 'everything'} in {folder.name}")
    selection = ["--target", *targets] if targets else []
    run("cmake", "--build", folder, "--parallel", str(cpu_count()), *selection, env=CCACHE)


def ctest(folder: Path, *arguments: str, env: dict[str, str] | None = None) -> None:
    run(
        *("ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error"),
        *("--timeout", "1800", "--parallel", str(cpu_count()), *arguments),
        env=env,
    )
