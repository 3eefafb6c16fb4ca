"""Recorded results, in `NAME.mcp.snap.json` beside the test file."""

import os
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from assay import AssayError, Difference, Secrets
from assay.compare.excerpts import excerpt, path_text
from assay.compare.matcher import MAX_DIFFERENCES, compare
from assay.compare.rules import Rules, why_vacuous
from assay.compare.update import updated_json
from assay.files.json_text import dump_json, parse_json
from assay.files.paths import absolute, refuse_misnamed
from assay.files.terminal import plural
from assay.files.text import decode, read_bytes
from assay.files.variables import mapped
from assay.files.writing import SavedMeanwhile, record
from assay.formats.mcp.expectations import require_same
from assay.formats.mcp.listings import NOUNS, by_name, listed_key
from assay.formats.mcp.outcomes import ExpectationFailed

VERSION = 1
# A test's snapshots, by step.
Entry = dict[str, Any]


class SnapshotFile:
    """A file of snapshots. Each test records on its own, so it is parsed again only when its bytes change."""

    def __init__(self, test_file: str, root: str) -> None:
        self.shown = os.path.splitext(test_file)[0] + ".snap.json"
        self._path = absolute(self.shown, root)
        self._stamp: object = None
        self._data: bytes | None = None
        self._entries: dict[str, Entry] = {}
        self._texts: dict[str, str] = {}

    def entry(self, test: str) -> Entry:
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            return {}
        stamp = status.st_ino, status.st_mtime_ns, status.st_size
        if stamp != self._stamp:
            self._load(read_bytes(self._path, self.shown))
            self._stamp = stamp
        return self._entries.get(test, {})

    def refuse_misnamed(self) -> None:
        if not os.path.lexists(self._path):
            refuse_misnamed(self._path, self.shown)

    def record(self, test: str, seen: Entry, taken: Entry, secrets: Secrets) -> None:
        """Replace one test's entry, which was `seen` when the test read it."""

        def edit(present: bytes | None) -> bytes:
            self._load(present)
            if dump_json(self._entries.get(test, {})) not in (dump_json(seen), dump_json(taken)):
                raise SavedMeanwhile
            if not self._texts:
                self._texts = {name: _entry_text(name, entry) for name, entry in self._entries.items()}
            self._entries[test] = taken
            self._texts[test] = _entry_text(test, taken)
            # Sorted, since parallel tests finish in any order.
            tests = ",\n".join(self._texts[name] for name in sorted(self._texts))
            self._data = f'{{\n  "version": {VERSION},\n  "tests": {{\n{tests}\n  }}\n}}\n'.encode()
            return self._data

        # Whether or not the writing succeeds, the next reader must look at the file itself.
        self._stamp = None
        record(self._path, edit, secrets)

    def _load(self, data: bytes | None) -> None:
        if data != self._data:
            self._entries = {} if data is None else _parse(data, self.shown)
            self._data, self._texts = data, {}


snapshot_file = lru_cache(maxsize=8)(SnapshotFile)


def _entry_text(test: str, entry: Entry) -> str:
    text = f"    {dump_json(test)}: {dump_json(entry, indent='  ')}"
    return text.replace("\n", "\n    ")


def _parse(data: bytes, shown: str) -> dict[str, Entry]:
    match parse_json(decode(data, shown), shown, unique_keys=True):
        case [{"version": int(version)}] if version > VERSION:
            raise AssayError(f"has version {version}, and this assay reads {VERSION}", shown, help="upgrade assay")
        case [{"version": 1, "tests": dict(tests), **rest}] if not rest:
            if all(type(entry) is dict for entry in tests.values()):
                return tests
    raise AssayError("is not a file of snapshots", shown, help="mend it, or delete it and run with --update")


class _ListingSnapshot(NamedTuple):
    """A recorded list of tools, resources, templates or prompts beside the actual one, each by name."""

    key: str
    recorded: dict[str, Any]
    actual: dict[str, Any]

    @classmethod
    def of(cls, recorded: Any, actual: Any, rules: Rules) -> "_ListingSnapshot | None":
        """None for any other result, and where names do not tell the items apart."""
        key = listed_key(actual)
        if key is None or not (isinstance(recorded, dict) and recorded.keys() == actual.keys() == {key}):
            return None
        old, new = by_name(key, recorded[key]), by_name(key, actual[key])
        if old is None or new is None or any(map(rules.pattern, old)):
            return None
        return cls(key, old, new)

    def in_recorded_order(self) -> dict[str, Any]:
        """The actual result, arranged so that an update rewrites only what has changed."""
        return {self.key: [self.actual[name] for name in self.recorded | self.actual if name in self.actual]}

    def require_same(self, rules: Rules) -> None:
        differences, total, noun = [], 0, NOUNS[self.key]
        for name in self.recorded | self.actual:
            path = path_text([self.key, name], "snapshot")
            if name not in self.actual:
                differences.append(Difference(path, excerpt(self.recorded[name]), None, f"this {noun} is gone"))
                total += 1
            elif name not in self.recorded:
                differences.append(Difference(path, None, excerpt(self.actual[name]), f"this {noun} is new"))
                total += 1
            else:
                old, new = ({"snapshot": {self.key: {name: side[name]}}} for side in (self.recorded, self.actual))
                comparison = compare(old, new, rules)
                differences += comparison.differences
                total += comparison.total
        if total:
            raise ExpectationFailed(f"snapshot differs in {plural(total, 'place')}", differences[:MAX_DIFFERENCES])


class Snapshots:
    """The snapshots of one test. Under --update, `taken` is what to record if the whole test passes."""

    def __init__(self, file: SnapshotFile, test: str, *, updating: bool) -> None:
        self.file = file
        self.test = test
        self.taken: Entry = {}
        self._updating = updating
        self._recorded = file.entry(test)
        self._seen: Counter[str] = Counter()

    @property
    def changed(self) -> bool:
        return self._updating and dump_json(self.taken) != dump_json(self._recorded)

    def record(self, secrets: Secrets) -> None:
        self.file.record(self.test, self._recorded, self.taken, secrets)

    def check(self, step: str, actual: Any, rules: Rules, folders: Mapping[str, str]) -> None:
        """Compare or take a step's snapshot. `folders` differ from run to run, so they are written as variables."""

        def portable(text: str) -> str:
            for name, folder in folders.items():
                text = text.replace(folder, f"${{{name}}}")
            return text

        actual = mapped(actual, portable, portable)
        self._seen[step] += 1
        key = step if self._seen[step] == 1 else f"{step} #{self._seen[step]}"
        if why := why_vacuous(self._recorded.get(key), rules):
            message = f"its snapshot in {self.file.shown} checks nothing: {why}"
            raise AssayError(message, help="delete it and run with --update")
        listing = _ListingSnapshot.of(self._recorded.get(key), actual, rules)
        if self._updating:
            actual = listing.in_recorded_order() if listing else actual
            old = dump_json(self._recorded[key]) if key in self._recorded else None
            (self.taken[key],) = parse_json(updated_json(old, [actual], rules), self.file.shown)
        elif listing:
            listing.require_same(rules)
        elif key in self._recorded:
            require_same("snapshot", self._recorded[key], actual, rules)
        else:
            self.file.refuse_misnamed()
            raise AssayError(f"{self.file.shown} has no snapshot of it yet: --update records one")
