"""Fetch the pinned C++ dependencies and ONNX's schema.

CMake runs this file for whatever it cannot find, so it imports nothing from its package. It prints
the folder of the dependency named, and its progress on standard error.
"""

import argparse
import asyncio
import importlib.metadata
import importlib.util
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ONNX_VERSION = "1.24.0"
RATTLER = "py-rattler==0.28.0"

# For each dependency and platform, its conda-forge packages. Highway's Arm build needs a newer
# libgcc than Debian 12 has.
CONDA_PACKAGES = {
    ("highway", "linux-64"): ["libhwy=1.4.0"],
    ("highway", "linux-aarch64"): ["libhwy=1.3.0", "libgcc=16.2.0"],
    ("actionlint", "linux-64"): ["actionlint=1.7.12"],
    ("actionlint", "linux-aarch64"): ["actionlint=1.7.12"],
}
# Headers alone, so one platform's package serves all.
HEADER_PACKAGES = {"cli11": ["cli11=2.7.2"], "json": ["nlohmann_json=3.12.0"]}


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


def install_with_rattler(prefix: Path, subdir: str, specs: list[str]) -> None:
    import rattler

    async def install() -> None:
        cache = prefix.parent / "cache"
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=cache),
            platforms=[rattler.Platform(subdir), rattler.Platform("noarch")],
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName.unchecked(name), rattler.Version(version), "0"
                )
                for name, version in (("__glibc", "2.28"), ("__unix", "0"), ("__linux", "5"))
            ],
        )
        names = {spec.partition("=")[0] for spec in specs}
        wanted = [record for record in records if record.name.normalized in names]
        await rattler.install(wanted, prefix, cache_dir=cache, show_progress=False)

    asyncio.run(install())


def install_conda_packages(prefix: Path, subdir: str, specs: list[str]) -> None:
    """Install without dependencies: conda's libstdc++ must not end up beside our library."""
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if client:
        run(
            *("env", f"CONDA_SUBDIR={subdir}", f"CONDA_PKGS_DIRS={prefix.parent / 'cache'}"),
            *(client, "create", "--yes", "--quiet", "--no-deps", "--prefix", prefix),
            *("--override-channels", "--channel", "conda-forge", *specs),
        )
    elif importlib.util.find_spec("rattler"):
        install_with_rattler(prefix, subdir, specs)
    else:
        python = helper_python(prefix.parent)
        run(python, "-m", "pip", "install", "--quiet", RATTLER)
        run(python, __file__, "--rattler", prefix, subdir, *specs)


def installed_onnx() -> Path | None:
    spec = importlib.util.find_spec("onnx")
    if spec and spec.origin and importlib.metadata.version("onnx") == ONNX_VERSION:
        return Path(spec.origin).parent
    return None


def fetch_onnx(root: Path) -> Path:
    """The onnx package's folder, with the schema and the backend test data."""
    folder, pin = root / "onnx", f"onnx=={ONNX_VERSION}"

    def fill() -> None:
        pip = (helper_python(root), "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile")
        run(*pip, "--only-binary", ":all:", "--target", folder, pin)

    return installed_onnx() or once(folder, pin, fill) / "onnx"


def fetch(name: str, root: Path, subdir: str) -> Path:
    if name == "onnx":
        return fetch_onnx(root)
    if name in HEADER_PACKAGES:
        prefix, subdir, specs = root / name, "linux-64", HEADER_PACKAGES[name]
    else:
        prefix, specs = root / f"{name}-{subdir}", CONDA_PACKAGES[name, subdir]

    def fill() -> None:
        install_conda_packages(prefix, subdir, specs)
        # The folder goes on the library search path, where only these two belong.
        for library in (prefix / "lib").glob("*.so*"):
            if not library.name.startswith(("libhwy", "libgcc_s.so.1")):
                library.unlink()

    return once(prefix, " ".join(specs), fill)


def main() -> None:
    if sys.argv[1:2] == ["--rattler"]:
        install_with_rattler(Path(sys.argv[2]), sys.argv[3], sys.argv[4:])
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["highway", "onnx", *HEADER_PACKAGES])
    parser.add_argument("--into", type=Path, required=True)
    parser.add_argument("--platform", default=host_platform())
    arguments = parser.parse_args()
    try:
        print(fetch(arguments.name, arguments.into.resolve(), arguments.platform))
    except subprocess.CalledProcessError as error:
        sys.exit(f"Could not fetch {arguments.name}: {error}")


if __name__ == "__main__":
    main()
