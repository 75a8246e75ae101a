"""Installs a conda-forge package without root: `python conda_forge.py PACKAGE PREFIX`."""

import asyncio
import sys

import rattler


async def install(package: str, prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
