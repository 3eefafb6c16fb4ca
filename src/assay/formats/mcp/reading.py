"""Reading a test file together with the shared files that it names."""

import os
from typing import Any

from assay import suggestion
from assay.files.located import Expander, Map, Origin, Seq, new_map, too_deep
from assay.files.paths import misnamed, relative
from assay.files.text import MAX_TEXT_BYTES, read_bytes, read_text
from assay.files.validation import parse_document

MAX_CHAIN = 20
_SMALL_SIZE = 1000


class SuiteReader(Expander):
    """Reads one test file. Each shared file is read once, and its values are shared, not copied."""

    def __init__(self, root: str) -> None:
        super().__init__()
        self.inputs: dict[str, None] = {}
        """Every file that was read, as specs name it."""
        self._root = root
        self._documents: dict[str, tuple[Any, int]] = {}
        self._open: list[str] = []

    def read(self, file: str) -> Any:
        if file not in self._documents:
            origin, before = self._origin(file), self.copied
            text = read_text(file, origin.shown)
            self._open.append(os.path.realpath(file))
            try:
                value = parse_document(text, origin, self)
            except RecursionError:
                raise too_deep(origin, 1) from None
            self._open.pop()
            self._documents[file] = value, len(text) + self.copied - before
            self.copied = before
        return self._documents[file][0]

    def shown(self, file: str) -> str:
        return relative(file, self._root)

    def _origin(self, file: str) -> Origin:
        shown = self.shown(file)
        self.inputs[shown] = None
        return Origin(file, shown)

    def include(self, holder: Map, depth: int) -> Any:
        """What `{$file: PATH}` stands for. `$$file` is how a key that is really `$file` is written."""
        if "$file" not in holder:
            items = {"$file" if key == "$$file" else key: value for key, value in holder.items()}
            return new_map(items, holder.origin, holder.line, {**holder.lines, "$file": holder.lines["$$file"]})
        for key in holder:
            if key != "$file":
                remedy = "move it into that file; in YAML, `<<: {$file: PATH}` takes keys beside it"
                raise holder.error(key, f"{key!r} stands beside `$file`, which is the whole value", remedy)
        return self.shared(holder, "$file", depth)

    def shared(self, holder: Map, key: str, depth: int = 0) -> Any:
        """The value in the file that `holder[key]` names as PATH or PATH#part.of.it."""
        if type(holder[key]) is not str:
            raise holder.error(key, f"`{key}` must be a path", "write it as text")
        name, _, part = holder[key].partition("#")
        file = self.find(holder, key, name)
        if file not in self._documents:
            if os.path.realpath(file) in self._open:
                raise holder.error(key, f"{name} includes itself", "move the shared part to a file of its own")
            if len(self._open) > MAX_CHAIN:
                raise holder.error(key, f"files include each other more than {MAX_CHAIN} deep", "join some of them")
            self.read(file)
        value, size = self._documents[file]
        if value is None:
            raise holder.error(key, f"{name} is empty", "write the shared value in it")
        if part:
            value = _part_of(value, part, holder, key)
            # A part of a large file is measured, so that it does not count as the whole.
            if size > _SMALL_SIZE:
                size = len(repr(value)) if isinstance(value, Map | Seq | str) else _SMALL_SIZE
        return self.copy(value, size, depth, holder.origin, holder.lines[key])

    def raw(self, holder: Map, key: str) -> str:
        """The file that `holder[key]` names. Encoding it with surrogateescape gives its bytes back."""
        file = self.find(holder, key, holder[key])
        return read_bytes(file, self._origin(file).shown, MAX_TEXT_BYTES).decode(errors="surrogateescape")

    def find(self, holder: Map, key: str, name: str) -> str:
        """A file that must exist, named from the folder of the file that names it."""
        file = os.path.normpath(os.path.join(os.path.dirname(holder.origin.file), name))
        if not os.path.isfile(file):
            if sibling := misnamed(file):
                raise holder.error(key, f"there is no file {name!r}", f"rename {sibling!r} to {os.path.basename(file)}")
            folder = os.path.dirname(file)
            beside = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
            remedy = suggestion(os.path.basename(file), beside, "a path starts at the folder of the file that has it")
            raise holder.error(key, f"there is no file {name!r}", remedy)
        self._origin(file)
        return file


def _part_of(value: Any, part: str, holder: Map, key: str) -> Any:
    while not (type(value) is Map and part in value):
        first, _, rest = part.partition(".")
        if type(value) is Seq and first.isdecimal() and len(first) < 10 and int(first) < len(value):
            value = value[int(first)]
        elif type(value) is Map and first in value:
            value = value[first]
        else:
            remedy = suggestion(first, value if type(value) is Map else (), "write PATH#key.inner")
            raise holder.error(key, f"{holder[key].partition('#')[0]} has no part {first!r}", remedy)
        if not rest:
            return value
        part = rest
    return value[part]
