"""Which files are `.pyt` tests."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assay import AssayError, Collection, Problem
from assay.files.text import read_bytes, read_python
from assay.formats.canary.scripts import ScriptSource

if TYPE_CHECKING:
    from assay.formats.canary.declarations import Declarations

# Looking through a longer one would cost more than the fork that it saves.
_LARGEST_PLAIN_FILE = 1 << 14


class PytFile(ScriptSource):
    format = "pyt"
    file_patterns = ("*.pyt", "canary_*.py")
    runs_code = True
    reader_modules = ("assay.formats.canary.pyt.reading",)

    def may_share_a_fork(self) -> bool:
        from assay.formats.canary.pyt.plainness import is_plain

        try:
            return is_plain(read_bytes(self.file, self.path, _LARGEST_PLAIN_FILE))
        except AssayError:
            return False

    def fault(self, *, may_be_blank: bool) -> Problem | None:
        from assay.formats.canary.vacuous import python_fault

        return python_fault(read_python(self.file, self.path), self.path, may_be_blank=may_be_blank)

    def read(self, context: Collection) -> Declarations:
        from assay.formats.canary.pyt.reading import read_script

        return read_script(self, context)
