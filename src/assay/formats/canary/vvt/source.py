"""Finding `.vvt` files. Every run loads this, so it imports the rest on use."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from assay.formats.canary.scripts import ScriptSource

if TYPE_CHECKING:
    from assay import Collection, Problem
    from assay.formats.canary.declarations import Declarations


class VvtSource(ScriptSource):
    format = "vvt"
    file_patterns = ("*.vvt",)
    reader_modules = ("assay.formats.canary.vvt.reader",)

    @cached_property
    def runs_code(self) -> bool:  # type: ignore[override]
        from assay.formats.canary.vvt.reader import runs_code

        return runs_code(self)

    def fault(self, *, may_be_blank: bool) -> Problem | None:
        from assay.formats.canary.vvt.script import vvt_fault

        return vvt_fault(self.file, self.path)

    def read(self, context: Collection) -> Declarations:
        from assay.formats.canary.vvt.reader import read

        return read(self, context)
