"""What this machine has for desktop scenarios."""

import importlib.util
import os
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from assay import AssayError, Check
from assay.process.programs import extra_command, install_command

_MODULES = ("Xlib", "jeepney", "mcp", "mss", "numpy")
_HELPER_FOLDERS = ("/usr/libexec", "/usr/lib/at-spi2-core", "/usr/libexec/at-spi2", "/usr/lib/at-spi2", "/usr/lib")
BUS_LAUNCHER = "at-spi-bus-launcher"


class Requirement(NamedTuple):
    package: str
    purpose: str


PROGRAMS = {
    "Xvfb": Requirement("xvfb", "private desktops"),
    "openbox": Requirement("openbox", "private desktops"),
    "dbus-daemon": Requirement("dbus", "private desktops"),
    BUS_LAUNCHER: Requirement("at-spi2-core", "private desktops"),
    "Xephyr": Requirement("xserver-xephyr", "--show"),
    "tesseract": Requirement("tesseract-ocr", "OCR"),
}


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    folders = [env.get("PATH", os.defpath)]
    if name == BUS_LAUNCHER:
        folders += _HELPER_FOLDERS
    return shutil.which(name, path=os.pathsep.join(folders))


def require(programs: list[str], env: Mapping[str, str]) -> dict[str, str]:
    """The path of each program. One error names all that are missing."""
    if modules := _missing_modules():
        raise AssayError(
            f"a desktop needs {', '.join(modules)}, which Python cannot find", help=extra_command("desktop")
        )
    paths = {name: path for name in programs if (path := find_program(name, env))}
    if missing := [name for name in programs if name not in paths]:
        remedy = install_command(" ".join(PROGRAMS[name].package for name in missing))
        raise AssayError(f"a private desktop needs {', '.join(missing)}, which cannot be found", help=remedy)
    return paths


def checks() -> list[Check]:
    found = [Check("desktop", "can read and lint")]
    if modules := _missing_modules():
        finding = f"running needs {', '.join(modules)}, which Python cannot find"
        found.append(Check("desktop", finding, extra_command("desktop")))
    for name, need in PROGRAMS.items():
        if path := find_program(name, os.environ):
            found.append(Check("desktop", f"{path}, for {need.purpose}"))
        else:
            finding = f"{name} is not on PATH; it is needed only for {need.purpose}"
            found.append(Check("desktop", finding, install_command(need.package)))
    return found


def _missing_modules() -> list[str]:
    return [name for name in _MODULES if not importlib.util.find_spec(name)]
