"""A vvtest project's own `vvtest_user_plugin.py` and `idplatform.py`: finding them, and calling their functions."""

import contextlib
import os
import platform
import sys
import traceback
import types
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from assay import AssayError, Request, TestSpec, UnresolvedSpec
from assay.files.paths import relative
from assay.files.text import read_python
from assay.formats.canary.dialect import config_folders, options_of
from assay.formats.canary.expanding.parameters import spellings

PLUGIN = "vvtest_user_plugin.py"
PLATFORM_FILE = "idplatform.py"


def _folders(root: str) -> list[str]:
    listed = [os.environ.get(name, "") for name in ("VVTEST_CONFIGDIR", "PYTHONPATH")]
    return config_folders(":".join(listed), root)


def find(name: str, root: str) -> list[str]:
    paths = (os.path.join(folder, name) for folder in _folders(root))
    return [path for path in paths if os.path.isfile(path)]


@cache
def _load(file: str) -> Mapping[str, Any]:
    module = types.ModuleType(os.path.basename(file).removesuffix(".py"))
    module.__file__ = file
    exec(compile(read_python(file, file), file, "exec"), vars(module))
    return vars(module)


@contextlib.contextmanager
def _running(file: str, root: str, what: str) -> Iterator[None]:
    """vvtest prints an exception and goes on, which would skip tests or run them in the wrong setting."""
    before = list(sys.path)
    sys.path[:0] = [os.path.dirname(file), *_folders(root)]
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        message = f"{what} raised {type(error).__name__}: {error}"
        raise AssayError(message, relative(file, root), lines[-1] if lines else None, help="mend it") from None
    finally:
        sys.path[:] = before


class UserFile:
    def __init__(self, file: str, root: str) -> None:
        self._file = file
        self._root = root
        with _running(file, root, "loading it"):
            self._names = _load(file)

    def has(self, function: str) -> bool:
        return function in self._names

    def call(self, function: str, *arguments: object) -> Any:
        if not self.has(function):
            return None
        with _running(self._file, self._root, f"{function}()"):
            return self._names[function](*arguments)

    def error(self, message: str, remedy: str) -> AssayError:
        return AssayError(message, relative(self._file, self._root), help=remedy)


def load_plugin(root: str) -> UserFile | None:
    files = find(PLUGIN, root)
    return UserFile(files[0], root) if files else None


def platform_name(root: str) -> str:
    """What vvtest calls this machine."""
    if name := os.environ.get("VVTEST_PLATFORM", "").strip():
        return name
    for file in find(PLATFORM_FILE, root):
        if name := UserFile(file, root).call("get_platform"):
            return str(name)
    return platform.system()


def describe(spec: TestSpec | UnresolvedSpec, request: Request) -> dict[str, Any]:
    """A case as the plugin's functions get it."""
    family = spec.settings["family"]
    parameters = spellings(spec)
    return {
        "name": family,
        "keywords": list(spec.tags),
        "parameters": parameters,
        "timeout": None if spec.timeout_is_default else round(spec.timeout_s),
        "platform": spec.settings.get("platform") or platform_name(request.root),
        "options": list(options_of(request)),
        "testid": (spec.settings["file_path"], family, *sorted(f"{key}={text}" for key, text in parameters.items())),
    }


def consult(plugin: UserFile, spec: UnresolvedSpec, request: Request) -> None:
    """Let the plugin mask a case, or set its time limit."""
    if not spec.mask and (reason := plugin.call("validate_test", describe(spec, request))):
        spec.mask = f"validate: {reason}"
    if spec.mask:
        return
    seconds = plugin.call("test_timeout", describe(spec, request))
    if seconds is None:
        return
    try:
        seconds = int(seconds)
    except (TypeError, ValueError, OverflowError):
        raise plugin.error(f"test_timeout() returned {seconds!r}", "return seconds, or None") from None
    if seconds > 0:
        spec.timeout_s = float(seconds)
        spec.timeout_is_default = False


@contextlib.contextmanager
def with_variables(variables: dict[str, str]) -> Iterator[None]:
    """Let a function see and change these as `os.environ`."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        variables.clear()
        variables.update(os.environ)
        os.environ.clear()
        os.environ.update(before)
