"""Installs micromamba from conda-forge into the directory given, for setup.sh."""

import asyncio
import sys

import rattler  # type: ignore[import-not-found]


async def install(prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install(sys.argv[1]))
