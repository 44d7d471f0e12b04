# /// script
# requires-python = ">=3.11"
# dependencies = ["py-rattler==0.30.2"]
# ///
"""Install conda-forge packages into a folder, with no conda program and no root.

Run it as `scripts/uv run scripts/conda_forge.py PREFIX SPEC...`. The file PREFIX/.complete appears last,
so callers can tell a finished installation from an interrupted one.
"""

import argparse
import asyncio
import fcntl
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str], platform: rattler.Subdir) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        platforms=[platform, "noarch"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, platform=platform, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description="Install conda-forge packages into a folder.")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+", metavar="spec")
    parser.add_argument("--platform", type=rattler.Subdir, default=rattler.Subdir.current())
    args = parser.parse_args()

    # Packages have their prefix written into them, so they cannot be installed aside and renamed.
    prefix = args.prefix.resolve()
    prefix.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            asyncio.run(install(prefix, args.specs, args.platform))
            (prefix / ".complete").touch()


if __name__ == "__main__":
    main()
