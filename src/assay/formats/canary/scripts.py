"""What `.pyt` and `.vvt` files have in common as sources. Every run loads this, so it imports the rest on use."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from assay import Collection, FixtureSpec, Scope, Source

if TYPE_CHECKING:
    from assay import Problem, TestSpec, UnresolvedSpec
    from assay.formats.canary.declarations import Declarations

# Holds the modules that tests import: `canary` and `canary_pyt`.
RUNTIME = os.path.join(os.path.dirname(os.path.abspath(__file__)), "runtime")

# The formats that Canary knows: only their cases are shown to its plugins, or governed by a canaryconf.py.
CANARY_FORMATS = ("pyt", "vvt", "ctest", "canary")

WARM_PYTHON = FixtureSpec("warm-python", "warm Python", Scope.WORKER)


class ScriptSource(Source):
    """A script that declares its own cases."""

    reader_modules: ClassVar[tuple[str, ...]] = ()
    """What `read` imports. With `runs_code` they are loaded once, ahead of the forks, and not for each file."""

    def read(self, context: Collection) -> Declarations:
        raise TypeError(f"{type(self).__name__} must define read()")

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.canary.variants import expand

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
        for name in ("assay.formats.canary.variants", *self.reader_modules):
            importlib.import_module(name)
