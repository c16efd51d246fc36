"""Checks that lanewise neither shows its dependencies to a host nor takes them from it."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from . import install
from .shell import BUILD, ROOT, Argument, announce, output, run

# As they appear in mangled names: the length, and then the name.
ORIGINAL_NAMESPACES = re.compile("6google|3hwy|4absl")
# Our renamed copies too, which an archive must hold but a shared object must keep to itself.
ANY_DEPENDENCY = re.compile("google|protobuf|hwy|absl")

# What comes with a compiler or with any Linux, and ccache to save time.
BARE_PROGRAMS = ("c++", "as", "ld", "ld.gold", "ar", "ranlib", "strip", "sh", "uname", "ccache")

# protobuf 35, with the libraries that it was built against.
OTHER_PROTOBUF = (
    "libprotobuf=7.35.1",
    "libabseil=20260526.0",
    "libzlib=1.3.2",
    "libstdcxx=16.2.0",
    "libgcc=16.2.0",
)


def bare_machine(*programs: str) -> dict[str, str]:
    """An environment with a compiler and `programs` in reach, but no protobuf, Highway or conda."""
    folder = BUILD / "bare-machine"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "bin").mkdir(parents=True)
    for name in (*BARE_PROGRAMS, *programs):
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
        # The name that CMake picks in the other builds, so that ccache can reuse their results.
        "CXX": "c++",
        "CMAKE_ARGS": "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF",
    }


def check_symbols(binary: Path) -> None:
    """Stop if an archive or a shared object imports or exports any of protobuf or Highway."""
    if binary.suffix == ".a":
        names = output("nm", "--extern-only", "--just-symbols", binary).split()
        forbidden = ORIGINAL_NAMESPACES
    else:
        # The gold linker lists hidden thread-locals as dynamic symbols, but no host can bind them.
        names = output("nm", "--dynamic", "--extern-only", "--just-symbols", binary).split()
        names += re.findall(r"NEEDED +(\S+)", output("objdump", "--private-headers", binary))
        forbidden = ANY_DEPENDENCY
    if leaks := sorted(set(filter(forbidden.search, names))):
        sys.exit(f"{binary.name} shares {len(leaks)} names with its host, such as {leaks[:10]}")
    print(f"{binary.name}: none of {len(names)} names is protobuf's or Highway's")


def _other_protobuf() -> Path:
    return install.conda_packages("other-protobuf", *OTHER_PROTOBUF)


def check_crowded_host(scratch: Path, *prefixes: Path) -> None:
    """Link each installed lanewise before and after another protobuf and the system's Highway."""
    announce("A host with its own protobuf and Highway")
    install.system_packages(["pkgconf", "libhwy-dev"])
    protobuf = _other_protobuf()
    host = scratch / "crowded_host.o"
    # Unoptimised, the host holds its own copy of each inline function for the linker to pick.
    run(
        *("c++", "-std=c++20", "-O0", "-isystem", protobuf / "include", "-I", ROOT / "include"),
        *("-c", ROOT / "tests/consumers/crowded_host.cc", "-o", host),
    )
    libraries = protobuf / "lib"
    abseil = sorted(libraries.glob("libabsl_log_internal_*.so"))
    theirs: list[Argument] = [libraries / "libprotobuf.so", *abseil, "-lhwy"]
    for prefix in prefixes:
        (description,) = prefix.rglob("lanewise.pc")
        ours: list[Argument] = [*shlex.split(output("pkg-config", "--libs", description))]
        paths = (f"-L{libraries}", f"-Wl,-rpath,{libraries}:{description.parents[1]}")
        for place, order in (("first", [*ours, *theirs]), ("last", [*theirs, *ours])):
            program = scratch / f"{prefix.name}-linked-{place}"
            run("c++", host, *paths, *order, "-o", program)
            run(program, ROOT / "examples/digits/model.onnx")


def check_crowded_python(python: Path) -> None:
    """Load a model in a Python that already has another Highway and protobuf, loaded globally."""
    install.system_packages(["libhwy-dev"])
    script = """if True:
        import ctypes, sys
        for library in sys.argv[2:]:
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        import lanewise
        assert lanewise.InferenceSession(sys.argv[1]).get_inputs()
        assert lanewise.neg(2.0) == -2
    """
    libraries = (_other_protobuf() / "lib/libprotobuf.so", "libhwy.so.1")
    run(python, "-I", "-c", script, ROOT / "examples/digits/model.onnx", *libraries)
