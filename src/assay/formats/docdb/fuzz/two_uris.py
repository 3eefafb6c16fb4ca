"""`assay fuzz` for `generate --against`, which has neither a suite nor targets."""

import contextlib
import os
from pathlib import Path
from typing import Any

import assay
from assay.files.writing import remove_tree
from assay.formats.docdb.discovery import refuse_among_suites
from assay.formats.docdb.outputs import create

_PROJECT = {
    # In variables, so that no password is written to a file.
    "assay.toml": 'targets.reference.uri = "${ASSAY_REFERENCE_URI}"\ntargets.other.uri = "${ASSAY_OTHER_URI}"\n',
    # A suite, only to tell the search its format.
    "search/edges.fixture.json": "[]",
    "search/ping.json": '{"ping": {"request": {"ping": 1, "$db": "{{.Database}}"}, "response": {"ok": 1.0}}}',
}


def search(folder: str, reference: str, other: str, **options: Any) -> int:
    """The folder, which is empty, is the project meanwhile: its findings are run on the same targets."""
    refuse_among_suites(folder)
    os.environ.update(ASSAY_REFERENCE_URI=reference, ASSAY_OTHER_URI=other)
    root = Path(folder)
    is_new = not root.exists()
    try:
        for name, text in _PROJECT.items():
            create(str(root / name), text, assay.Secrets())
        return assay.fuzz_as_command(root / "search", targets=["reference"], against="other", out=folder, **options)
    finally:
        (root / "assay.toml").unlink(missing_ok=True)
        for name in ("search", ".assay"):
            remove_tree(str(root / name))
        if is_new:
            with contextlib.suppress(OSError):
                root.rmdir()
