"""Executing a `.pyt` file for its directives. This runs only in a fork, whose state it may spoil."""

import contextlib
import gc
import os
import signal
import sys
import traceback
import types
from collections.abc import Iterable, Iterator
from typing import Any

from assay import AssayError, Collection, Source, suggestion
from assay.files.paths import within
from assay.files.text import read_python
from assay.formats.canary.constants import RUNTIME
from assay.formats.canary.declarations import Declarations, DirectivePlace
from assay.formats.canary.options import script_config, script_options
from assay.formats.canary.reading.pyt_directives import record
from assay.process.limits import collect_timeout

sys.path.insert(0, RUNTIME)
import canary
import canary.config
import canary_pyt

_PATH = list(sys.path)
_GUARD = 'put what the test does under `if __name__ == "__main__":`'
# The share of the engine's deadline after which a file is stopped here, where its line is known.
_DEADLINE_SHARE = 0.9


class _Hang(BaseException):
    pass


def read_script(source: Source, context: Collection) -> Declarations:
    code = _compile(source)
    declarations = Declarations()
    # A script's own `except` must not make a wrong directive go unnoticed.
    faults: list[AssayError] = []

    def recorder(name: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        frame: types.FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename != source.file:
            frame = frame.f_back
        place = DirectivePlace(source.path, frame.f_lineno if frame else 1)
        try:
            declarations.directives += record(name, arguments, named, place, declarations.directives)
        except AssayError as error:
            faults.append(AssayError(f"{name}: {error.problem.message}", *place, help=error.problem.help))
            raise faults[-1] from None

    request = context.request
    canary.config.collecting.update(config=script_config(request), options=script_options(request))
    canary_pyt.directives.recorder = recorder
    canary.FILE_SCANNING = True
    modules_before = set(sys.modules)
    namespace = _execute(code, source)
    declarations.files += _own_modules(sys.modules.keys() - modules_before, source)
    if faults:
        raise faults[0]
    for one in declarations.directives:
        if one.kind in ("setup", "teardown") and not callable(namespace.get(one.value)):
            raise AssayError(f"a @{one.kind} function must stand at the top level of its file", *one.place)
    declarations.is_bare = not declarations.directives
    # All that is left to do here is to make specs, none of which is garbage.
    gc.disable()
    return declarations


def _own_modules(names: Iterable[str], source: Source) -> list[str]:
    """The files of the tree that the script imported: a change in one is a change in its cases."""
    files = {str(getattr(sys.modules[name], "__file__", None)) for name in names} - {source.file}
    in_tree = [file for file in files if within(file, source.base)]
    return sorted(file for file in in_tree if not within(file, RUNTIME) and "/site-packages/" not in file)


def _compile(source: Source) -> types.CodeType:
    data = read_python(source.file, source.path)
    try:
        return compile(data, source.file, "exec", dont_inherit=True, optimize=0)
    except SyntaxError as error:
        remedy = "save it as UTF-8" if "codec can't decode" in error.msg else None
        raise AssayError(f"{type(error).__name__}: {error.msg}", source.path, error.lineno, help=remedy) from None


def _execute(code: types.CodeType, source: Source) -> dict[str, Any]:
    sys.modules["__load__"] = module = types.ModuleType("__load__")
    module.__file__ = source.file
    sys.argv = [source.file]
    sys.path[:] = [_PATH[0], os.path.dirname(source.file), *_PATH[1:]]
    sys.dont_write_bytecode = True
    limit = collect_timeout()
    try:
        with _stopped_after(limit * _DEADLINE_SHARE):
            exec(code, module.__dict__)
    except AssayError:
        raise
    except BaseException as error:
        raise _load_error(error, source, limit) from None
    return module.__dict__


def _load_error(error: BaseException, source: Source, limit: float) -> AssayError:
    last_line = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == source.file:
            last_line = line
    remedy: str | None = None
    if isinstance(error, _Hang):
        message = f"could not be loaded: it was still running here, with a limit of {limit:g} s"
        remedy = f"{_GUARD}; ASSAY_COLLECT_TIMEOUT=SECONDS allows it longer"
    elif isinstance(error, SystemExit):
        message = f"could not be loaded: it called sys.exit({error.code!r})"
        remedy = _GUARD
    elif isinstance(error, AttributeError) and error.obj is canary_pyt.directives:
        message = str(error)
        known = dir(error.obj)
        remedy = suggestion(str(error.name), known, f"the directives are {', '.join(known)}")
    else:
        message = f"could not be loaded: {type(error).__name__}: {error}".removesuffix(": ")
    return AssayError(message, source.path, last_line, help=remedy)


@contextlib.contextmanager
def _stopped_after(seconds: float) -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        # A script that swallows this goes on without the directives that it skipped.
        fired.append(_Hang())
        raise fired[0]

    fired: list[_Hang] = []
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    if fired:
        raise fired[0]
