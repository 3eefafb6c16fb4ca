"""What cases were seen to read, and the record that lets a later run reuse their results."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from assay.model.records import EMPTY

# A case with this tag is never reused.
ALWAYS_RUN = "always-run"

# States that nothing is ever found in, so that a case which has such an input runs again.
CHANGED_MEANWHILE = "changed meanwhile"
SPECIAL_FILE = "special file"


class Use(StrEnum):
    """What was learnt of an input."""

    LOOK = "look"
    """Whether the path exists, with its type and mode, or a link's target."""
    READ = "read"
    """That, and a file's content."""
    LIST = "list"
    """That, and the names in a folder."""
    WRITE = "write"
    """Only whether it can be written."""
    STAMP = "stamp"
    """Its modification time."""
    TREE = "tree"
    """The content of everything below it, for an input that is declared."""
    VARIABLE = "variable"


# A use, a path and the state that it was found in. A path in the project is relative. No state reveals content.
Input = tuple[str, str, str]


class Observation(NamedTuple):
    """What one case, stateful group or fixture did. Those with the same id add up."""

    id: str
    inputs: Sequence[Input] = ()
    created: Sequence[str] = ()
    """Paths that it made, which are no inputs of the cases that it serves."""
    listens: Sequence[str] = ()
    connects: Sequence[str] = ()
    is_of_a_worker: bool = False
    """It holds what a worker's own code did, and may have kept for later cases."""
    obstacle: str = ""
    """Why this is not all that it depends on."""
    new: Mapping[str, str] = EMPTY
    """Its inputs that were not there as the run began, each with the path whose making would explain that."""


class Record(NamedTuple):
    """All that one result rests on."""

    fingerprint: str
    status: str
    obstacle: str
    own: Sequence[Input]
    shared: Sequence[Sequence[Input]]
    """Sets that other records hold too, as the very same objects."""


class DeclaredInputs(NamedTuple):
    """A line of `[inputs]` in assay.toml."""

    pattern: str
    paths: tuple[str, ...]
    line: int | None
