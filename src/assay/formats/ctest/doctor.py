"""Whether this machine's ctest will do."""

import shutil
import subprocess

from assay import Check
from assay.formats.ctest.listing import OLDEST, version_in
from assay.formats.ctest.source import BuildTree
from assay.process.programs import install_command

_PATIENCE_S = 10


def checks() -> list[Check]:
    return [_check_ctest()]


def _check_ctest() -> Check:
    path = shutil.which("ctest")
    if not path:
        return Check(BuildTree.format, "cannot run: ctest is not on PATH", install_command("cmake"))
    try:
        asked = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_S)
        version = version_in(asked.stdout.decode(errors="replace"))
    except (OSError, subprocess.TimeoutExpired):
        version = None
    found = f"{path} is version {version[0]}.{version[1]}" if version else f"{path} does not tell its version"
    if version and version >= OLDEST:
        return Check(BuildTree.format, f"can run: {found}")
    needed = "{}.{} or later is needed".format(*OLDEST)
    return Check(BuildTree.format, f"cannot run: {found}, and {needed}", "pip install --upgrade cmake")
