"""Building the archive and the wheel, and using them as a stranger would."""

import os
import shlex
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from . import cmake, install
from .shell import BUILD, DEPS, ROOT, announce, cpu_count, output, run

MEGABYTE = 1_000_000


def _require_size(what: str, size: int, limit: int) -> None:
    print(f"{what}: {size / MEGABYTE:.2f} MB")
    if size >= limit * MEGABYTE:
        sys.exit(f"{what} must stay under {limit} MB.")


def _shared_settings() -> list[str]:
    """What lets a build elsewhere reuse this checkout's downloads and compiled objects."""
    return [
        f"LANEWISE_DEPS_DIR={DEPS}",
        f"Python3_EXECUTABLE={DEPS / 'venv/bin/python'}",
        "CMAKE_CXX_COMPILER_LAUNCHER=ccache",
    ]


def _consume(scratch: Path, name: str, language: str, *definitions: str) -> Path:
    announce(f"A {language} project with {name}")
    source, folder = scratch / "consumer", scratch / f"{name}-{language}"
    options = [f"-D{definition}" for definition in (f"LANGUAGE={language}", *definitions)]
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", "--log-level=WARNING", *options)
    run("cmake", "--build", folder, "--parallel", str(cpu_count()), env=cmake.CCACHE)
    run(
        folder / "consumer",
        source / ("digits/model.onnx" if language == "C" else "digits"),
        cwd=scratch,
    )
    return folder


def _use_installed(scratch: Path, prefix: Path) -> None:
    for language in ("C", "CXX"):
        _consume(scratch, prefix.name, language, f"CMAKE_PREFIX_PATH={prefix}")
    (description,) = prefix.rglob("lanewise.pc")
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", description))
    program = scratch / f"{prefix.name}-pkg-config"
    run(
        "cc",
        "-std=c99",
        scratch / "consumer/run_model.c",
        *flags,
        f"-Wl,-rpath,{description.parents[1]}",
        "-o",
        program,
    )
    run(program, scratch / "consumer/digits/model.onnx", cwd=scratch)


def _check_archive(scratch: Path, folder: Path) -> None:
    run("cpack", "--config", folder / "CPackConfig.cmake", "-B", scratch / "pack")
    shutil.unpack_archive(next((scratch / "pack").glob("*.tar.gz")), scratch / "unpacked")
    prefix = next((scratch / "unpacked").iterdir()).rename(scratch / "archive")
    library = next(prefix.rglob("liblanewise.so")).resolve()
    _require_size("The stripped library", library.stat().st_size, 6)
    names = output("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library)
    ours = (
        "lw_",
        "lanewise::",
        "typeinfo for lanewise::",
        "typeinfo name for lanewise::",
        "vtable for lanewise::",
    )
    if foreign := [
        name for name in names.splitlines() if not name.startswith(ours) or "schema::" in name
    ]:
        sys.exit(f"The library exports symbols that are not its own: {foreign}")
    if str(ROOT) in output("ldd", prefix / "bin/lanewise"):
        sys.exit("The installed command loads a library from the checkout.")
    run(prefix / "bin/lanewise", "check", "consumer/digits/model.onnx", cwd=scratch)
    _use_installed(scratch, prefix)


def _check_subdirectory_and_static(scratch: Path) -> None:
    settings = (
        f"CHECKOUT={ROOT}",
        "LANEWISE_STATIC=ON",
        "CMAKE_BUILD_TYPE=Release",
        "LANEWISE_WERROR=" + cmake.WERROR,
        *_shared_settings(),
    )
    folder = _consume(scratch, "add_subdirectory", "CXX", *settings)
    run("cmake", "--install", folder, "--prefix", scratch / "installed")
    _use_installed(scratch, (scratch / "installed").rename(scratch / "static"))


def _check_wheel(scratch: Path) -> None:
    announce("The wheel, in a clean virtual environment")
    run(sys.executable, "-m", "venv", scratch / "venv")
    python = scratch / "venv/bin/python"
    definitions = [*_shared_settings(), "LANEWISE_WERROR=" + cmake.WERROR]
    settings = [f"cmake.define.{definition}" for definition in definitions] + [
        f"build-dir={BUILD / 'wheel'}"
    ]
    run(
        python,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--wheel-dir",
        scratch,
        *(f"--config-settings={s}" for s in settings),
        ROOT,
        # Under the name that CMake picks by itself, so that ccache knows the compiler.
        env=cmake.CCACHE | {"CXX": os.environ.get("CXX", "c++")},
    )
    (wheel,) = scratch.glob("lanewise-*.whl")
    with zipfile.ZipFile(wheel) as contents:
        size = sum(entry.file_size for entry in contents.infolist() if ".so" in entry.filename)
    _require_size("The wheel's libraries", size, 8)

    run(python, "-m", "pip", "install", "--quiet", wheel)
    run(python, "-c", "import lanewise; assert lanewise.neg(2.0) == -2", cwd=scratch)
    run(scratch / "venv/bin/lanewise", "info", cwd=scratch)
    pins = [f"--requirement={ROOT}/tools/requirements/{group}.txt" for group in ("test", "dask")]
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *pins)
    run(
        python,
        "-m",
        "pytest",
        "-q",
        shutil.copytree(ROOT / "tests/python", scratch / "tests"),
        cwd=scratch,
    )
    run(python, "consumer/dask_batches.py", cwd=scratch)


def test_packages(_: list[str]) -> None:
    """Build the archive, a static library and the wheel, and use each outside the checkout."""
    install.system_packages(["pkgconf"])
    folder = cmake.configure_with_tests()
    cmake.build(folder)
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory(prefix="lanewise-") as name:
        scratch = Path(name)
        shutil.copytree(ROOT / "examples", scratch / "consumer")
        shutil.copy(ROOT / "tests/consumers/CMakeLists.txt", scratch / "consumer")
        _check_archive(scratch, folder)
        _check_subdirectory_and_static(scratch)
        _check_wheel(scratch)
