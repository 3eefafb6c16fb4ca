"""What a test script declares. The `.pyt` and `.vvt` readers produce this, and `variants.py` expands it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from assay import Status

# Clauses that must all hold, each as a key (options, testname, platforms, keywords or parameters) and its expression.
When = tuple[tuple[str, str], ...]


class Place(NamedTuple):
    """Where a directive stands, for messages. An included file's path differs from the script's."""

    path: str
    line: int


class Table(NamedTuple):
    """One `parameterize`: a value for each name in each row."""

    names: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]
    spellings: Sequence[tuple[str, ...]] | None = None
    """How each value reads in a case's name, where that is not how Canary would print it."""
    staged: bool = False
    """Its rows are ordered stages in one directory, and its first name is `stage`."""


class Wanted(NamedTuple):
    """One dependency, before substitution and before its pattern is split into words."""

    pattern: str
    accepts: tuple[Status, ...]
    expects: str | int = "+"


class Asset(NamedTuple):
    source: str
    """Relative to the script; may be a glob."""
    name: str | None = None
    """What it is called in the case's directory, if not by its own name."""


class Composite(NamedTuple):
    flag: str | None = None
    script: str | None = None
    accepts: tuple[Status, ...] = (Status.PASS,)


class Baseline(NamedTuple):
    """Either `source` and `destination`, or `flag`."""

    source: str | None = None
    destination: str | None = None
    flag: str | None = None


class Directive(NamedTuple):
    """`value` by kind. Where a directive takes several things, there is one Directive for each.

    name, keyword, owner, source_file, set_id, execution_path, description, preload: str
    parameterize: Table                      depends_on: Wanted
    copy, link, sources: Asset               composite: Composite
    baseline: Baseline                       artifact: assay.model.specs.Artifact
    timeout: float, in seconds               cpus, gpus, nodes: int
    exclusive: True                          enable: bool
    skip: str, the reason                    expect_exit: int; -1 is any but 0, and 64 is xdiff
    attributes: Mapping[str, Any]            load_module: the name, and a folder for MODULEPATH or None
    setup, teardown: str, the name of a function in the script
    """

    kind: str
    value: Any
    when: When
    place: Place


@dataclass
class Declarations:
    directives: list[Directive] = field(default_factory=list)
    resource_names: Mapping[str, str] = field(default_factory=dict)
    """Parameters that ask for a resource under another name, as `np` does for `cpus`."""
    is_bare: bool = False
    """It is a `.pyt` file without directives, which may be there only for others to depend on."""
    loose: bool = False
    """In conditions, a parameter that is text spelling a number compares as that number."""
    files: list[str] = field(default_factory=list)
    """Other files, absolute, that were read for these declarations. A change in one changes the cases."""
