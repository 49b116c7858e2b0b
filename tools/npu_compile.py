"""Compile an NPU export with Intel's NPU compiler. No NPU is needed, and nothing is run.

The compiler ships only in OpenVINO's Windows wheel, so on Linux this starts itself again under Wine.
"""

import argparse
import json
import sys
import time
from pathlib import Path

PLATFORMS = {"3720": "Meteor Lake", "4000": "Lunar Lake", "5010": "Panther Lake"}


def count_failures(folder: Path, platforms: list[str]) -> int:
    sys.modules["openvino.tools.ovc"] = None  # it sends a usage event
    import openvino  # noqa: TID251 (this package is not installed under Wine)

    manifest = json.loads((folder / "manifest.json").read_bytes())
    if "npu_properties" not in manifest:
        sys.exit(f"{folder} was not converted with --device NPU")
    core, n_failures = openvino.Core(), 0
    for platform in platforms:
        properties = manifest["npu_properties"] | {"NPU_COMPILER_TYPE": "PLUGIN", "NPU_PLATFORM": platform}
        for name in manifest["interface"]["graphs"]:
            model, start = core.read_model(folder / f"{name}.xml", next(folder.glob("*.bin"))), time.perf_counter()
            try:
                core.compile_model(model, "NPU", properties)
                outcome = f"compiled in {time.perf_counter() - start:.0f} s"
            except RuntimeError as error:
                n_failures += 1
                outcome = f"FAILED: {str(error).strip().splitlines()[-1]}"
            print(f"{platform} {PLATFORMS.get(platform, ''):13}{name:20}{outcome}", flush=True)
    return n_failures + (count_failures(folder / "encoder", platforms) if (folder / "encoder").exists() else 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("platforms", nargs="*", default=list(PLATFORMS), help=f"default: {' '.join(PLATFORMS)}")
    arguments = parser.parse_args()
    if sys.platform == "win32":
        return 1 if count_failures(arguments.folder, arguments.platforms) else 0
    import wine

    return wine.run_python(*map(wine.windows_path, (Path(__file__), arguments.folder)), *arguments.platforms)


if __name__ == "__main__":
    sys.exit(main())
