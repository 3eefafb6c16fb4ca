"""What a format offers to `assay new` and `assay init`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from assay.model.problems import AssayError


class NewTest(NamedTuple):
    name: str
    template: str
    tags: Sequence[str]
    priority: str
    description: str
    depends: Sequence[str]

    def require_template(self, format: str, template: str) -> None:
        """For a format that has only this one."""
        if self.template not in ("default", template):
            raise AssayError(f"{format} has no template named {self.template!r}", help="leave --from out")

    def checked_tags(self) -> tuple[str, ...]:
        """For a format whose tags are plain words."""
        for tag in self.tags:
            if not re.fullmatch(r"\w[\w.:/+-]*", tag):
                raise AssayError(f"{tag!r} cannot be a tag", help="use letters, digits and _ . : / + -")
        return tuple(self.tags)


class Scaffold(NamedTuple):
    """Files are given as text, by their paths below the folder. One that starts with `#!` is made executable."""

    format: str
    templates: Mapping[str, str]
    """Each template's name, with a line about it."""
    new: Callable[[NewTest], Mapping[str, str]]
    """Its first file marks a test of this format: `--force` replaces nothing in a folder that lacks it."""
    init: Callable[[], Mapping[str, str]]
    place: Callable[[str], str] | None = None
    """For a format whose test is one file: that file's path, from the path given. It is then `NewTest.name`."""
    names: str | None = None
    """A regular expression for the names that mean this format, when none is given."""
    config: tuple[tuple[str, ...], str] | None = None
    """A table's keys, and the text that `init` and `new` add to assay.toml if it has no such table."""
    build: Callable[[str], tuple[str, str]] | None = None
    """For a test that is built first: from its folder, the shell command that builds it and the path to run."""
    stubs: Mapping[str, str] | None = None
    """The templates that fail until they are filled in, each with what to do."""
