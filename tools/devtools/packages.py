"""Building the packages, and using them as a stranger would."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import cmake, install, isolation, wheels
from .shell import DEPS, ROOT, announce, cpu_count, output, require_size, run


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
    env = cmake.CCACHE | isolation.bare_machine("cc", "cmake", "ninja")
    run(
        "cmake", "-S", source, "-B", folder, "-G", "Ninja", "--log-level=WARNING", *options, env=env
    )
    run("cmake", "--build", folder, "--parallel", str(cpu_count()), env=env)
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
    require_size("The stripped library", library.stat().st_size, 6)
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


def _check_fetch_content_and_static(scratch: Path) -> None:
    settings = (
        f"CHECKOUT={ROOT}",
        "LANEWISE_STATIC=ON",
        "CMAKE_BUILD_TYPE=Release",
        "LANEWISE_WERROR=" + cmake.WERROR,
        *_shared_settings(),
    )
    folder = _consume(scratch, "FetchContent", "CXX", *settings)
    run("cmake", "--install", folder, "--prefix", scratch / "installed")
    _use_installed(scratch, (scratch / "installed").rename(scratch / "static"))
    (archive,) = (scratch / "static").rglob("*.a")
    isolation.check_symbols(archive)


def _check_offline_message(scratch: Path) -> None:
    announce("An offline build on a bare machine")
    options = ("-DLANEWISE_FETCH=OFF", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF")
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", scratch / "offline", "-G", "Ninja", *options],
        env=os.environ | isolation.bare_machine("cmake", "ninja"),
        capture_output=True,
        text=True,
    )
    lacking = ("HIGHWAY", "ONNX", "PROTOBUF", "xxhash_INCLUDE", "cli11_INCLUDE", "json_INCLUDE")
    if result.returncode == 0 or not all(f"-DLANEWISE_{n}_DIR=" in result.stderr for n in lacking):
        sys.exit(f"It must fail, and name all that it lacks:\n{result.stderr}")


def test_packages(_: list[str]) -> None:
    """Build the shared and static libraries and the wheel, and use each outside the checkout."""
    install.system_packages(["pkgconf"])
    folder = cmake.configure_with_tests()
    cmake.build(folder)
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory(prefix="lanewise-") as name:
        scratch = Path(name)
        shutil.copytree(ROOT / "examples", scratch / "consumer")
        shutil.copy(ROOT / "tests/consumers/CMakeLists.txt", scratch / "consumer")
        _check_archive(scratch, folder)
        _check_fetch_content_and_static(scratch)
        isolation.check_crowded_host(scratch, scratch / "archive", scratch / "static")
        _check_offline_message(scratch)
        wheels.build_sdist(scratch / "sdist")
        wheels.check_wheel(scratch)


def release(_: list[str]) -> None:
    """Put the source archive, the wheels, and the shared and static libraries in dist/."""
    install.system_packages([*install.BUILD_PACKAGES, "ccache"])
    folder = ROOT / "dist"
    shutil.rmtree(folder, ignore_errors=True)
    sdist = wheels.build_sdist(folder)
    with tempfile.TemporaryDirectory(prefix="lanewise-") as name:
        # All is built from the source archive, which shows that it is complete.
        shutil.unpack_archive(sdist, name)
        (source,) = Path(name).iterdir()
        for version in (wheels.OLDEST_STABLE_ABI, wheels.OLDEST):
            wheels.build_wheel(install.conda_python(version), source, folder)
        build = Path(name, "build")
        for static in ("OFF", "ON"):
            definitions = [f"LANEWISE_DEPS_DIR={DEPS}", "CMAKE_CXX_COMPILER_LAUNCHER=ccache"]
            options = [f"-D{option}" for option in (*definitions, f"LANEWISE_STATIC={static}")]
            run("cmake", "-S", source, "-B", build, "-G", "Ninja", *options)
            cmake.build(build)
            run("cpack", cwd=build)
        for archive in build.glob("lanewise-*.tar.gz"):
            shutil.copy(archive, folder)
