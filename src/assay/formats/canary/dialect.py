"""`dialect` under `[vvt]`: whose meaning a `.vvt` file has where Canary and vvtest conflict."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from assay import Request
from assay.formats.canary.options import ON_OPTIONS

if TYPE_CHECKING:
    from assay.files.toml import Table

CANARY = "canary"
VVTEST = "vvtest"


def read_dialect(table: Table, root: str) -> str:
    dialect = table.text("dialect") or CANARY
    if dialect not in (CANARY, VVTEST):
        raise table.error("dialect", f"is {dialect!r}", f'write "{CANARY}" or "{VVTEST}"')
    table.refuse_the_rest()
    return dialect


def dialect_of(request: Request) -> str:
    return str(request.settings.get("vvt", CANARY))


def how_to_switch(dialect: str) -> str:
    other, tool = (VVTEST, "vvtest") if dialect == CANARY else (CANARY, "Canary")
    return f'if the tests were written for {tool}, set dialect = "{other}" under [vvt] in assay.toml'


def options_of(request: Request) -> tuple[str, ...]:
    """The `-o` words, where `a+b` turns on both. To Canary it is a word of its own too, as `c++` is to either."""
    given = request.option(ON_OPTIONS)
    parts = []
    for word in " ".join(given).split():
        pieces = word.split("+")
        parts += pieces if all(pieces) else [word]
    if dialect_of(request) == VVTEST:
        return tuple(sorted(set(parts)))
    return tuple(dict.fromkeys((*given, *parts)))


def config_folders(listed: str, root: str) -> list[str]:
    """`listed` is the value of VVTEST_CONFIGDIR."""
    return [os.path.normpath(os.path.join(root, path)) for path in listed.split(":") if path]
