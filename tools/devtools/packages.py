"""Building the archive and the wheel, and using them as a stranger would."""

import os
import shlex
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from . import cmake, install, isolation
from .fetch import fetch
from .shell import BUILD, DEPS, ROOT, announce, cpu_count, output, run

MEGABYTE = 1_000_000
# What comes with a compiler or with any Linux, and ccache to save time.
BARE_PROGRAMS = ("c++", "as", "ld", "ar", "ranlib", "strip", "sh", "uname", "ccache")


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
    exported = ("--dynamic", "--defined-only", "--extern-only")
    names = output("nm", *exported, "--demangle", "--just-symbols", library)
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
    isolation.check_symbols(library)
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
    (archive,) = (scratch / "static").rglob("*.a")
    isolation.check_symbols(archive)


def _bare_machine(folder: Path) -> dict[str, str]:
    """An environment for pip with a compiler in reach, but no protobuf, protoc, CMake or conda."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "bin").mkdir(parents=True)
    for name in BARE_PROGRAMS:
        program = os.environ.get("CXX", name) if name == "c++" else name
        (folder / "bin" / name).symlink_to(shutil.which(program) or sys.exit(f"No {program}."))
    # The compiler looks here after the build's own folders, and before the system's.
    for header in ("google/protobuf/port_def.inc", "hwy/base.h"):
        trap = folder / "include" / header
        trap.parent.mkdir(parents=True)
        trap.write_text("#error The build may not use the system's copy of this library.\n")
    return {
        "PATH": str(folder / "bin"),
        "CPLUS_INCLUDE_PATH": str(folder / "include"),
        # Under the name that CMake picks by itself, so that ccache knows the compiler.
        "CXX": "c++",
        "CMAKE_ARGS": "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF",
    }


def _check_wheel(scratch: Path) -> None:
    announce("The wheel, built with only a compiler, in a clean virtual environment")
    run(sys.executable, "-m", "venv", scratch / "venv")
    python = scratch / "venv/bin/python"
    # The build fetches all else itself. Highway's path is shared so that ccache knows the kernels.
    definitions = [
        f"LANEWISE_HIGHWAY_DIR={fetch('highway', DEPS) / 'include'}",
        "CMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "LANEWISE_WERROR=" + cmake.WERROR,
    ]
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
        env=cmake.CCACHE | _bare_machine(BUILD / "bare-machine"),
    )
    (wheel,) = scratch.glob("lanewise-*.whl")
    with zipfile.ZipFile(wheel) as contents:
        size = sum(entry.file_size for entry in contents.infolist() if ".so" in entry.filename)
    _require_size("The wheel's libraries", size, 8)

    run(python, "-m", "pip", "install", "--quiet", wheel)
    run(python, "-c", "import lanewise; assert lanewise.neg(2.0) == -2", cwd=scratch)
    (package,) = (scratch / "venv/lib").glob("python*/site-packages/lanewise")
    (module,) = package.glob("_native*.so")
    for binary in (module, package / "lib/liblanewise.so"):
        isolation.check_symbols(binary)
    isolation.check_crowded_python(python)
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
        isolation.check_crowded_host(scratch, scratch / "archive", scratch / "static")
        _check_wheel(scratch)
