"""Loading plugins, and refusing a bad one on arrival."""

import atexit
import contextlib
import errno
import functools
import importlib
import importlib.util
import inspect
import operator
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import pluggy

from assay.files.paths import from_here, within
from assay.files.text import read_python
from assay.model.problems import AssayError, suggestion
from assay.plugins import hooks

_BUILT_IN = "assay.formats."
_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        """A look at every other name of our own formats would be a twentieth of a short run."""
        if name.startswith("assay_") or not str(getattr(plugin, "__name__", "")).startswith(_BUILT_IN):
            return super().parse_hookimpl_opts(plugin, name)
        return None


def load_plugins(names: Sequence[str], root: str) -> pluggy.PluginManager:
    """Each name is a module, `module:object`, or the path of a `.py` file. Later plugins are asked first."""
    manager = _Manager("assay")
    manager.add_hookspecs(hooks)
    built_in = [name for name in names if name.startswith(_BUILT_IN)]
    for name in built_in:
        _register(manager, importlib.import_module(name), name)
    more = [name for answer in manager.hook.assay_more_plugins() for name in answer]
    for name in dict.fromkeys(name for name in (*more, *names) if name not in built_in):
        # A plugin may leave files open. With an exit handler, the command takes the long way out, which closes them.
        atexit.register(int)
        importer = functools.partial(_import, name, root)
        with plugin_errors(f"plugin {name!r} could not be loaded"):
            plugin = manager.hook.assay_load_plugin(manager=manager, name=name, importer=importer) or importer()
        _register(manager, plugin, name)
    return manager


def plugin_files(manager: pluggy.PluginManager) -> list[str]:
    """The files of the plugins that are not built in."""
    modules = [inspect.getmodule(plugin) for _, plugin in manager.list_name_plugin()]
    files = {getattr(module, "__file__", None) or _OUR_FOLDER for module in modules}
    return sorted(file for file in files if not within(file, _OUR_FOLDER))


def _register(manager: pluggy.PluginManager, plugin: object, name: str) -> None:
    if manager.is_registered(plugin):
        return
    known = [hook for hook in dir(hooks) if hook.startswith("assay_")]
    for attribute in dir(plugin):
        if attribute in known and manager.parse_hookimpl_opts(plugin, attribute) is None:
            raise AssayError(f"plugin {name!r}: {attribute} would never be called", help="mark it @assay.hookimpl")
        if attribute not in known and manager.parse_hookimpl_opts(plugin, attribute) is not None:
            remedy = suggestion(attribute, known, f"the hooks are {', '.join(known)}")
            raise AssayError(f"plugin {name!r}: there is no hook named {attribute}", help=remedy)
    try:
        manager.register(plugin, name)
    except pluggy.PluginValidationError as error:
        raise AssayError(" ".join(str(error).split())) from None


def _import(given: str, root: str) -> object:
    home, colon, attribute = given.rpartition(":")
    if colon and not given.endswith(".py"):
        return operator.attrgetter(attribute)(_import(home, root))
    name = given
    if not name.endswith(".py"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name.partition(".")[0]:
                raise
        name = name.replace(".", "/") + ".py"
    path = next((path for path in (os.path.abspath(name), os.path.join(root, name)) if os.path.isfile(path)), None)
    if path is None:
        raise AssayError(f"there is no plugin {given!r}", help="give an importable module, or a .py file's path")
    # Named for its path, so that its classes can be pickled and two plugins never share a name.
    module_name = "assay_plugin" + "".join(c if c.isalnum() else "_" for c in path[:-3])
    if module_name not in sys.modules:
        read_python(path, from_here(path))
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec
        assert spec.loader
        sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[module_name]
            raise
    return sys.modules[module_name]


def as_error(error: BaseException, context: str, file: str | None = None) -> AssayError:
    """An exception from someone else's code, placed at its deepest line in `file`, else in any but ours."""
    if isinstance(error, AssayError):
        return error
    if isinstance(error, SyntaxError):
        return AssayError(
            f"{context}: SyntaxError: {error.msg}", error.filename and from_here(error.filename), error.lineno
        )
    places = []
    trace = error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    library = (_OUR_FOLDER, os.path.dirname(os.__file__), os.path.dirname(pluggy.__file__), "<")
    theirs = [place for place in places if not place[0].startswith(library)]
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT) and not theirs:
        # No line of ours is to blame.
        return AssayError(f"{context}: {error.strerror}", help="make room on the disk")
    path, line = ([place for place in places if place[0] == file] or theirs or places or [("", 0)])[-1]
    what = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return AssayError(f"{context}: {what}", from_here(path) if path else None, line or None)


@contextlib.contextmanager
def plugin_errors(context: str) -> Iterator[None]:
    """Turn whatever a plugin raises into a located error."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise as_error(error, context) from None
