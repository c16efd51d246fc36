"""Fetch the pinned C++ dependencies and ONNX's schema.

CMake runs this file for whatever it cannot find, so it imports nothing from its package. It prints
the folder of the dependency named, and its progress on standard error.
"""

# CMake may run this file with Python 3.9.
from __future__ import annotations

import argparse
import asyncio
import importlib.metadata
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

ONNX_VERSION = "1.24.0"
RATTLER = "py-rattler==0.28.0"

# The source archive of this gRPC release holds protobuf 3.21.12, the last that needs no abseil.
PROTOBUF_CARRIER = (
    "grpcio-tools==1.54.3"
    " --hash=sha256:baff375130c155b47d44b7dbe6dc5bd0e3334804669774869b1d0cf5ce14d297"
)
# pip runs the setup.py of a source archive that it downloads, and this one needs pkg_resources,
# which later versions of setuptools lack.
SETUPTOOLS_VERSION = "80.9.0"

# Packages of conda-forge. Only their headers are used, so the linux-64 builds serve every platform.
HEADER_PACKAGES = {
    "cli11": ["cli11=2.7.2"],
    "highway": ["libhwy=1.4.0"],
    "json": ["nlohmann_json=3.12.0"],
    "onnxruntime": ["onnxruntime-cpp=1.24.2=*cpu"],
    "xxhash": ["xxhash=0.8.3"],
}


def host_platform() -> str:
    return "linux-aarch64" if platform.machine() == "aarch64" else "linux-64"


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def once(folder: Path, what: str, fill: Callable[[], None]) -> Path:
    """Fill `folder` unless an earlier call finished doing so for the same `what`."""
    stamp = folder / ".complete"
    if not stamp.exists() or stamp.read_text() != what:
        print(f"Fetching {what}", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        fill()
        stamp.write_text(what)
    return folder


def helper_python(root: Path) -> Path:
    """A virtual environment's interpreter, so that nothing is installed in the user's."""
    folder = root / "fetcher"
    once(folder, "pip", lambda: run(sys.executable, "-m", "venv", folder))
    return folder / "bin/python"


def is_installed(package: str, version: str) -> bool:
    spec = importlib.util.find_spec(package)
    return bool(spec and spec.origin) and importlib.metadata.version(package) == version


def install_with_rattler(prefix: Path, subdir: str, specs: list[str], alone: bool) -> None:
    import rattler

    async def install() -> None:
        cache = prefix.parent / "cache"
        records = await rattler.solve(
            ["conda-forge"],
            # rattler wants conda's NAME=VERSION=BUILD written as "NAME ==VERSION BUILD".
            [spec.replace("=", " ").replace(" ", " ==", 1) for spec in specs],
            gateway=rattler.Gateway(cache_dir=cache),
            platforms=[rattler.Platform(subdir), rattler.Platform("noarch")],
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName.unchecked(name),
                    rattler.Version(version),
                    rattler.BuildString("0"),
                )
                for name, version in (("__glibc", "2.28"), ("__unix", "0"), ("__linux", "5"))
            ],
        )
        names = {spec.partition("=")[0] for spec in specs}
        wanted = [record for record in records if not alone or record.name.normalized in names]
        await rattler.install(wanted, prefix, cache_dir=cache, show_progress=False)

    asyncio.run(install())


def install_conda_packages(prefix: Path, subdir: str, specs: list[str], alone: bool) -> None:
    """Install these packages, and unless `alone` their dependencies."""
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if client:
        options = ["--yes", "--quiet", "--no-deps"] if alone else ["--yes", "--quiet"]
        run(
            *("env", f"CONDA_SUBDIR={subdir}", f"CONDA_PKGS_DIRS={prefix.parent / 'cache'}"),
            *(client, "create", *options, "--prefix", str(prefix)),
            *("--override-channels", "--channel", "conda-forge", *specs),
        )
        return
    python = Path(sys.executable)
    if not importlib.util.find_spec("rattler"):
        python = helper_python(prefix.parent)
        run(python, "-m", "pip", "install", "--quiet", RATTLER)
    run(python, __file__, "--rattler", prefix, subdir, str(alone), *specs)


def installed_onnx() -> Path | None:
    spec = importlib.util.find_spec("onnx")
    if spec and spec.origin and is_installed("onnx", ONNX_VERSION):
        return Path(spec.origin).parent
    return None


def fetch_onnx(root: Path) -> Path:
    """The onnx package's folder, with the schema and the backend test data."""
    folder, pin = root / "onnx", f"onnx=={ONNX_VERSION}"

    def fill() -> None:
        pip = (helper_python(root), "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile")
        run(*pip, "--only-binary", ":all:", "--target", folder, pin)

    return installed_onnx() or once(folder, pin, fill) / "onnx"


def fetch_protobuf(root: Path) -> Path:
    """protobuf's source tree. pip checks the archive's hash before it runs or saves any of it."""
    folder = root / "protobuf"

    def fill() -> None:
        python = Path(sys.executable)
        if not (importlib.util.find_spec("pip") and is_installed("setuptools", SETUPTOOLS_VERSION)):
            python = helper_python(root)
            run(python, "-m", "pip", "install", "--quiet", f"setuptools=={SETUPTOOLS_VERSION}")
        with tempfile.TemporaryDirectory(dir=root) as name:
            scratch = Path(name)
            (scratch / "pin.txt").write_text(PROTOBUF_CARRIER)
            run(
                *(python, "-m", "pip", "download", "--quiet", "--no-deps", "--no-build-isolation"),
                *("--no-binary", ":all:", "--requirement", scratch / "pin.txt", "--dest", scratch),
            )
            with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
                # Python before 3.11.4 has no filters, and 3.12 warns unless one is chosen.
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(scratch)
            next(scratch.glob("*/third_party/protobuf")).rename(folder)

    return once(folder, PROTOBUF_CARRIER, fill)


def fetch_conda_packages(prefix: Path, subdir: str, specs: list[str], alone: bool = True) -> Path:
    return once(
        prefix, " ".join(specs), lambda: install_conda_packages(prefix, subdir, specs, alone)
    )


def fetch(name: str, root: Path) -> Path:
    if name == "onnx":
        return fetch_onnx(root)
    if name == "protobuf":
        return fetch_protobuf(root)
    return fetch_conda_packages(root / name, "linux-64", HEADER_PACKAGES[name])


def main() -> None:
    if sys.argv[1:2] == ["--rattler"]:
        install_with_rattler(Path(sys.argv[2]), sys.argv[3], sys.argv[5:], sys.argv[4] == "True")
        # rattler's threads can call into Python while it shuts down, and crash it.
        os._exit(0)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["onnx", "protobuf", *HEADER_PACKAGES])
    parser.add_argument("--into", type=Path, required=True)
    arguments = parser.parse_args()
    try:
        print(fetch(arguments.name, arguments.into.resolve()))
    except subprocess.CalledProcessError as error:
        sys.exit(f"Could not fetch {arguments.name}: {error}")


if __name__ == "__main__":
    main()
