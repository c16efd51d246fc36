"""Building the source archive and the wheels, and using a wheel as a stranger would."""

import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from . import cmake, install, isolation
from .fetch import fetch
from .shell import BUILD, DEPS, ROOT, announce, output, require_size, run

# The first Python whose stable ABI nanobind can use, and the newest that the wheel is tested on.
OLDEST_STABLE_ABI = "3.12.15"
NEWEST = "3.14.8"
# The one older Python that is supported, which needs a wheel of its own.
OLDEST = "3.11.17"


def build_sdist(folder: Path) -> Path:
    announce("The source archive")
    tools = install.python_packages("package", environment="package")
    run(tools / "python", "-m", "build", "--sdist", "--outdir", folder, ROOT)
    (sdist,) = folder.glob("lanewise-*.tar.gz")
    with tarfile.open(sdist) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    tracked = {name for name in output("git", "ls-files").splitlines() if (ROOT / name).exists()}
    if missing := tracked - held:
        sys.exit(f"The source archive lacks {sorted(missing)}")
    return sdist


def build_wheel(python: Path, source: Path, folder: Path) -> Path:
    """Build with only a compiler in reach, and have auditwheel check and label the result."""
    announce(f"The wheel for {output(python, '--version').strip()}, built with only a compiler")
    # The build fetches all else itself. Highway's path is shared so that ccache knows the kernels.
    definitions = [
        f"LANEWISE_HIGHWAY_DIR={fetch('highway', DEPS) / 'include'}",
        "CMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "LANEWISE_WERROR=" + cmake.WERROR,
    ]
    settings = [f"cmake.define.{definition}" for definition in definitions]
    settings.append(f"build-dir={BUILD / 'wheel'}")
    shutil.rmtree(BUILD / "wheel", ignore_errors=True)
    tools = install.python_packages("package", environment="package")
    patchelf = (
        install.conda_packages("patchelf", "patchelf=0.19.2", "libgcc=16.2.0", "libstdcxx=16.2.0")
        / "bin"
    )
    with tempfile.TemporaryDirectory() as name:
        plain, audited = Path(name, "plain"), Path(name, "audited")
        run(
            *(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", plain),
            *(f"--config-settings={setting}" for setting in settings),
            source,
            env=cmake.CCACHE | isolation.bare_machine(),
        )
        (built,) = plain.iterdir()
        run(tools / "auditwheel", "repair", "-w", audited, built, env={"PATH": str(patchelf)})
        (wheel,) = audited.iterdir()
        wheel = Path(shutil.move(wheel, folder / wheel.name))
    with zipfile.ZipFile(wheel) as contents:
        libraries = [entry for entry in contents.infolist() if ".so" in entry.filename]
    if foreign := [e.filename for e in libraries if not e.filename.startswith("lanewise/")]:
        sys.exit(f"The wheel needs libraries that not every Linux has: {foreign}")
    require_size("The wheel's libraries", sum(entry.file_size for entry in libraries), 8)
    if "-abi3-" in wheel.name:
        run(tools / "abi3audit", "--strict", wheel)
    return wheel


def _install(version: str, wheel: Path, venv: Path) -> Path:
    """Return the Python of a new virtual environment, which has the wheel and what that needs."""
    run(install.conda_python(version), "-m", "venv", venv)
    python = venv / "bin/python"
    run(python, "-m", "pip", "install", "--quiet", wheel)
    listed = output(python, "-m", "pip", "list", "--format=freeze", "--exclude=pip").split()
    if {line.partition("=")[0] for line in listed} != {"lanewise", "ml_dtypes", "numpy"}:
        sys.exit(f"The wheel needs more than NumPy and ml_dtypes: {listed}")
    run(python, "-c", "import lanewise; assert lanewise.neg(2.0) == -2", cwd=venv)
    run(venv / "bin/lanewise", "info", cwd=venv)
    return python


def check_wheel(scratch: Path) -> None:
    """`scratch` holds the examples, in consumer/."""
    wheel = build_wheel(install.conda_python(OLDEST_STABLE_ABI), ROOT, scratch)
    if "-abi3-" not in wheel.name:
        sys.exit(f"{wheel.name} is not for the stable ABI.")
    _install(NEWEST, wheel, scratch / "newest")
    python = _install(OLDEST_STABLE_ABI, wheel, scratch / "venv")
    (package,) = (scratch / "venv/lib").glob("python*/site-packages/lanewise")
    for binary in (package / "_native.abi3.so", package / "lib/liblanewise.so"):
        isolation.check_symbols(binary)
    isolation.check_crowded_python(python)
    pins = [f"--requirement={ROOT}/tools/requirements/{group}.txt" for group in ("test", "dask")]
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *pins)
    tests = shutil.copytree(ROOT / "tests/python", scratch / "tests")
    run(python, "-m", "pytest", "-q", tests, cwd=scratch)
    run(python, "consumer/dask_batches.py", cwd=scratch)
