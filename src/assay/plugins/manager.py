"""Loading plugins, and refusing a bad one on arrival."""

import contextlib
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

from assay.files.exceptions import OUR_FOLDER, plugin_errors
from assay.files.paths import from_here, within
from assay.files.text import read_python
from assay.formats import BUILT_IN
from assay.model.options import Option
from assay.model.problems import AssayError, suggestion
from assay.plugins import hooks
from assay.plugins.formats import Format, FormatHooks, imported


def built_in_formats() -> list[Format]:
    """For what is decided before a project is open: the commands, and the first reading of a command line."""
    return [format for name in BUILT_IN for format in importlib.import_module(name).assay_formats()]


class Plugins:
    """The built-in formats and the named plugins. Later ones are asked first.

    Each name is a module, `module:object`, or the path of a `.py` file.
    """

    def __init__(self, names: Sequence[str], root: str) -> None:
        self.names = list(names)
        self.manager = pluggy.PluginManager("assay")
        self.manager.add_hookspecs(hooks)
        self.hook = self.manager.hook
        self._format_hooks = FormatHooks()
        self.manager.register(self._format_hooks, "formats")
        self._asked_for_formats: set[object] = {self._format_hooks}
        for name in BUILT_IN:
            self._add(importlib.import_module(name), name)
        more = [name for format in self.formats if format.more_plugins for name in format.more_plugins(root)]
        self.files_read: set[str] = set()
        """Those that were opened while plugins were loaded: their modules and their data."""
        for name in dict.fromkeys((*more, *names)):
            with _noting_files(self.files_read):
                self._add(self._load(name, root), name)
        # A format's `load_plugin` may have registered one that speaks for those which it loaded.
        for plugin in self.manager.get_plugins() - self._asked_for_formats:
            self._add_formats(plugin, str(self.manager.get_name(plugin)))

    @property
    def formats(self) -> list[Format]:
        return list(self._format_hooks.formats.values())

    @property
    def files(self) -> list[str]:
        """Those of the plugins that are not built in."""
        modules = [inspect.getmodule(plugin) for _, plugin in self.manager.list_name_plugin()]
        files = {getattr(module, "__file__", None) or OUR_FOLDER for module in modules}
        return sorted(file for file in files if not within(file, OUR_FOLDER))

    def _load(self, name: str, root: str) -> object:
        load = functools.partial(_import, name, root)
        for format in self.formats:
            if format.load_plugin:
                load = functools.partial(imported(format.load_plugin), self.manager, name, load)
        with plugin_errors(f"plugin {name!r} could not be loaded"):
            return load()

    def _add(self, plugin: object, name: str) -> None:
        if self.manager.is_registered(plugin):
            return
        _register(self.manager, plugin, name)
        self._add_formats(plugin, name)

    def _add_formats(self, plugin: object, name: str) -> None:
        self._asked_for_formats.add(plugin)
        others = self.manager.get_plugins() - {plugin}
        with plugin_errors(f"plugin {name!r} failed in assay_formats"):
            for declared in self.manager.subset_hook_caller("assay_formats", others)():
                for format in declared:
                    self._add_format(format, name)

    def _add_format(self, format: Format, plugin: str) -> None:
        if not (isinstance(format, Format) and all(isinstance(option, Option) for option in format.options)):
            raise TypeError("it must return a list of assay.Format, whose options are each an assay.Option")
        if format.name in self._format_hooks.formats:
            raise AssayError(f"plugin {plugin!r}: there is a format named {format.name!r} already", help="rename it")
        for source_class in format.sources:
            if not hasattr(source_class, "format"):
                source_class.format = format.name
        self._format_hooks.formats[format.name] = format


_files_being_noted: list[set[str]] = []


@contextlib.contextmanager
def _noting_files(files: set[str]) -> Iterator[None]:
    _add_audit_hook()
    _files_being_noted.append(files)
    try:
        yield
    finally:
        _files_being_noted.pop()


@functools.cache
def _add_audit_hook() -> None:
    """Once, since none can be taken away."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _files_being_noted or isinstance(arguments[0], int):
            return
        path, _, flags = arguments
        if flags & os.O_ACCMODE != os.O_WRONLY:
            path = os.path.abspath(os.fsdecode(path))
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
            _files_being_noted[-1].add(path)

    sys.addaudithook(note)


def _register(manager: pluggy.PluginManager, plugin: object, name: str) -> None:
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
