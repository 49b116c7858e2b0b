"""Windows Python with OpenVINO's Windows wheel, under Wine. Needs `wine` and `micromamba` on the PATH."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from ov_frontend.storage import cache_folder, staged

_NUMPY = "numpy==1.26.4"  # NumPy 2 calls functions that Wine 8 lacks
_PYTHON = "3.11"  # that NumPy has no build for 3.13 or later


def windows_path(path: Path) -> str:
    return f"Z:{path.resolve()}"


def run_python(*arguments: str) -> int:
    if missing := [program for program in ("wine", "micromamba") if not shutil.which(program)]:
        sys.exit(f"Install {' and '.join(missing)}, or run this on Windows.")
    python = _install(f"openvino=={version('openvino')}")
    environment = os.environ | {
        "WINEPREFIX": str(python.with_name("prefix")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=",  # or Wine offers to download them
        "WINEPATH": windows_path(python / "Library" / "bin"),
        "PYTHONPATH": "",
    }
    command = ["wine", str(python / "python.exe"), *arguments]
    # Windows Python cannot start on every kind of standard stream, but it can on pipes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, errors="replace", **pipes) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
    return process.returncode


def _install(openvino: str) -> Path:
    folder = cache_folder("wine") / openvino.replace("==", "-")
    if not folder.exists():
        with staged(folder) as staging:
            conda = ["create", "--quiet", "--yes", "--no-pyc", "--platform", "win-64", "--channel", "conda-forge"]
            subprocess.run(["micromamba", *conda, "--prefix", staging, f"python={_PYTHON}"], check=True)
            wheels = ["--only-binary", ":all:", "--no-deps", "--platform", "win_amd64", "--python-version", _PYTHON]
            target = ["--upgrade", "--no-compile", "--target", staging / "Lib" / "site-packages"]
            subprocess.run(
                [sys.executable, "-m", "pip", "install", "-q", *wheels, *target, openvino, _NUMPY], check=True
            )
    return folder
