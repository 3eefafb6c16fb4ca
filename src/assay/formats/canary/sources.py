"""Which files are tests. Every command loads this, so each source imports its reader on use."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from assay import AssayError, Collection, Collector, Folder, Problem, Source, TestSpec, UnresolvedSpec
from assay.files.paths import misnamed, relative, within
from assay.files.text import read_bytes, read_python
from assay.formats.canary.constants import CONF_FILE, CONF_SETUP, CONF_TEARDOWN

if TYPE_CHECKING:
    from assay.formats.canary.declarations import Declarations

# Looking through a longer one would cost more than the fork that it saves.
_LARGEST_PLAIN_FILE = 1 << 14


class ScriptSource(Source):
    """A script that declares its own cases."""

    worker_modules = (
        "assay.formats.canary.expanding.variants",
        "assay.formats.canary.running.policy",
        "assay.formats.canary.running.warm",
    )
    reader_modules: ClassVar[tuple[str, ...]] = ()
    """What `read` imports. With `runs_code` they are loaded once, ahead of the forks, and not for each file."""

    def read(self, context: Collection) -> Declarations:
        raise TypeError(f"{type(self).__name__} must define read()")

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.canary.expanding.variants import expand

        return expand(self, self.read(context), context)

    def fault(self, *, may_be_blank: bool) -> Problem | None:
        """Why running the script would prove nothing."""
        return None

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        may_be_blank = all("placeholder" in spec.settings for spec in specs)
        if specs and (fault := self.fault(may_be_blank=may_be_blank)):
            yield fault

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A source is unpickled in the process that forks for it.
        self.__dict__.update(state)
        for name in ("assay.formats.canary.expanding.variants", *self.reader_modules):
            importlib.import_module(name)


class PytFile(ScriptSource):
    format = "pyt"
    file_patterns = ("*.pyt", "canary_*.py")
    runs_code = True
    reader_modules = ("assay.formats.canary.reading.pyt",)

    def may_share_a_fork(self) -> bool:
        from assay.formats.canary.reading.pyt_directives import only_declares

        try:
            return only_declares(read_bytes(self.file, self.path, _LARGEST_PLAIN_FILE))
        except AssayError:
            return False

    def fault(self, *, may_be_blank: bool) -> Problem | None:
        from assay.formats.canary.running.vacuous import python_fault

        return python_fault(read_python(self.file, self.path), self.path, may_be_blank=may_be_blank)

    def read(self, context: Collection) -> Declarations:
        from assay.formats.canary.reading.pyt import read_script

        return read_script(self, context)


class VvtFile(ScriptSource):
    format = "vvt"
    file_patterns = ("*.vvt",)
    reader_modules = ("assay.formats.canary.reading.vvt",)

    @cached_property
    def runs_code(self) -> bool:  # type: ignore[override]
        from assay.formats.canary.reading.vvt import header_runs_code

        return header_runs_code(self)

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.canary import user_plugin

        plugin = user_plugin.load_plugin(self.root)
        for spec in super().collect(context):
            if plugin:
                user_plugin.consult(plugin, spec, context.request)
            yield spec

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        from assay.formats.canary.dialect import VVTEST, dialect_of
        from assay.formats.canary.running.vacuous import vvt_fault

        if specs and (fault := vvt_fault(self.file, self.path, as_vvtest=dialect_of(context.request) == VVTEST)):
            yield fault

    def read(self, context: Collection) -> Declarations:
        from assay.formats.canary.reading.vvt import read_header

        return read_header(self, context)


class ConfFile(Source):
    """`canaryconf.py`: a set-up and a teardown for all the cases at or below its folder."""

    format = "pyt"
    file_patterns = (CONF_FILE,)
    # Nothing is executed, but its cases must be linked afresh to those that it governs.
    runs_code = True

    def covers(self, path: str) -> bool:
        return True

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.canary.expanding.parameters import anchored, case_id
        from assay.formats.canary.expanding.settings import imported_files

        path = relative(self.file, self.base)
        for function in self._functions(context):
            family = f"{CONF_FILE}::{function.removeprefix('canary_')}"
            name = os.path.join(os.path.dirname(path), family)
            yield UnresolvedSpec(
                name=name,
                id=case_id(family, anchored(self.file)),
                tags=("canary_conftest", function.removeprefix("canary_")),
                inputs=(self.path, *(relative(file, self.root) for file in imported_files([self.file]))),
                # A colon would split PATH and PYTHONPATH, where the directory goes.
                directory=name.replace("::", "."),
                settings={"family": family, "file_path": path, "function": function},
                aliases=(family, path),
                timeout_is_default=True,
                whole_words=True,
            )

    def _functions(self, context: Collection) -> list[str]:
        import symtable

        try:
            source = read_python(self.file, self.path)
            names = symtable.symtable(source, self.file, "exec").get_identifiers()  # type: ignore[arg-type]
        except AssayError as error:
            context.warn(error.problem)
            return [CONF_SETUP]
        except (SyntaxError, ValueError):
            # The set-up then fails with Python's own message, and nothing below runs without it.
            return [CONF_SETUP]
        return [function for function in (CONF_SETUP, CONF_TEARDOWN) if function in names]


def add_conf_files_above(collector: Collector) -> None:
    """Add each `canaryconf.py` above the current folder, which a run without arguments walks down from."""
    if collector.request.paths:
        return
    root = collector.request.root
    folder = os.getcwd()
    while folder != root and within(folder, root):
        folder = os.path.dirname(folder)
        file = _conf_file_in(folder)
        if os.path.isfile(file) and all(source.file != file for source in collector.sources):
            found_in = Folder(folder, entries={}, root=root, base=root, named=False, warn=collector.warnings.append)
            collector.sources.append(ConfFile(found_in, file))


def _conf_file_in(folder: str) -> str:
    file = os.path.join(folder, CONF_FILE)
    if os.path.lexists(file):
        return file
    other = misnamed(file)
    if other and other.lower() == CONF_FILE:
        return os.path.join(folder, other)
    return file
