"""Printing each line of a script as it runs."""

import inspect
import linecache
import reprlib
import sys
import sysconfig
from types import FrameType
from typing import Any


def set_python_trace(turnon: bool = True) -> None:
    """It begins with the next call, and leaves out Python's own library."""
    libraries = ("<", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))

    def trace(frame: FrameType, event: str, value: object) -> Any:
        if frame.f_code.co_filename.startswith(libraries):
            return None
        if event == "call" and frame.f_back and frame.f_back.f_trace is None:
            _show(frame.f_back)
        if event == "call":
            _show(frame, _arguments(frame))
        elif event == "line":
            _show(frame)
        return trace

    sys.settrace(trace if turnon else None)


def _arguments(frame: FrameType) -> str:
    names, rest, named, values = inspect.getargvalues(frame)
    given = (f"{name}={reprlib.repr(values[name])}" for name in (*names, rest, named) if name and name in values)
    return f" ({', '.join(given)})"


def _show(frame: FrameType, arguments: str = "") -> None:
    file, number = frame.f_code.co_filename, frame.f_lineno
    print(f">>> {linecache.getline(file, number).rstrip()}{arguments} @ {file}:{number}")
