"""Suites and fixtures as sources. Every run loads this module, so reading them is imported on use."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

from assay import (
    AssayError,
    Collection,
    FixtureSpec,
    Folder,
    Group,
    Problem,
    Scope,
    Source,
    TestSpec,
    UnresolvedSpec,
    freeze,
)
from assay.files.durations import parse_duration
from assay.files.paths import relative, within
from assay.formats.docdb.discovery import (
    FixtureFolders,
    is_fixture,
    is_json,
    is_nearly_json,
    is_suite,
    is_test_data,
    looks_like_a_suite,
    stem_of,
)
from assay.formats.docdb.options import USE_URI_DATABASE

SERVER = FixtureSpec("docdb-server", "mongod", Scope.TARGET)
DATABASE = FixtureSpec("docdb-stage", "database", Scope.WORKER)
SUITE = "docdb-suite"

_TIMEOUT_S = 60.0
# Stands for the scratch database until a worker has one. No file would use the name as it is.
_SOME_NAME = "assay_scratch_database"


class DocdbFile(Source):
    """A suite; or a fixture, which has no cases and is a source only so that a bad one is a load error."""

    format = "docdb"

    def __init__(self, folder: Folder, file: str, fixture_folder: str, fixtures: Sequence[str]) -> None:
        super().__init__(folder, file)
        self._fixture_folder = fixture_folder
        self._fixtures = fixtures
        self._is_fixture = is_fixture(os.path.basename(file))
        self._folders: FixtureFolders = folder.state[self.format]

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        if is_test_data(folder):
            return ()
        for name in sorted(filter(is_nearly_json, folder.entries)):
            if looks_like_a_suite(folder.entries[name]):
                _refuse(folder, name, "looks like a docdb suite, but its name does not end in .json", "rename it")
        entries = [folder.entries[name] for name in sorted(folder.entries) if is_json(name)]
        if not entries:
            return ()
        fixture_folders: FixtureFolders = folder.state[cls.format]
        top = fixture_folders.of(folder.path, folder.base)
        if top is None:
            if stray := next(filter(looks_like_a_suite, entries), None):
                remedy = "add a NAME.fixture.json to the top folder of its suites, or use `assay docdb run --dir`"
                _refuse(folder, stray.name, "looks like a docdb suite, but no folder above it has a fixture", remedy)
            return ()
        fixtures = fixture_folders.fixtures_in(top)
        found = []
        for entry in entries:
            if is_fixture(entry.name) and top != folder.path:
                message = f"is not loaded: the fixtures are those directly in {relative(top, folder.root)}"
                _refuse(folder, entry.name, message, "move it there")
            elif is_fixture(entry.name) or is_suite(entry):
                found.append(cls(folder, entry.path, top, fixtures))
        return found

    def covers(self, path: str) -> bool:
        return path == self.file or within(path, os.path.splitext(self.file)[0])

    def is_sound_fixture(self) -> bool:
        return self._is_fixture and self._types_in(self.path) is not None

    def _types_in(self, fixture: str) -> Mapping[str, set[str]] | None:
        from assay.formats.docdb.features import types_by_id
        from assay.formats.docdb.fixture_files import read_fixture

        known = self._folders.types
        if fixture not in known:
            try:
                known[fixture] = types_by_id(read_fixture(os.path.join(self.root, fixture), fixture).documents)
            except AssayError:
                # The fixture's own source, or the suite's run, reports it.
                known[fixture] = None
        return known[fixture]

    def _fixture_files(self) -> dict[str, str]:
        return {stem_of(name): relative(f"{self._fixture_folder}/{name}", self.root) for name in self._fixtures}

    def collect(self, context: Collection) -> Iterator[UnresolvedSpec]:
        from assay.formats.docdb.effects import effects_of
        from assay.formats.docdb.features import features_of
        from assay.formats.docdb.files import read_suite
        from assay.formats.docdb.fixture_files import read_fixture

        if self._is_fixture:
            read_fixture(self.file, self.path)
            return
        cases = read_suite(self.file, self.path, _SOME_NAME)
        effects = effects_of([case.request for case in cases], _SOME_NAME)
        files = self._fixture_files()
        context.facts["fixtures"] = ", ".join(filter(effects.needs, files)) or "none"
        suite = FixtureSpec(SUITE, self.name, Scope.GROUP, freeze({"path": self.path, "fixtures": files}))
        locks = ["the URI's database"] if context.request.option(USE_URI_DATABASE) else []
        features = features_of(cases, lambda name: (name in files and self._types_in(files[name])) or {})
        for index, (case, own_features) in enumerate(zip(cases, features, strict=True)):
            yield UnresolvedSpec(
                name=f"{self.name}/{case.name}",
                line=case.line,
                tags=case.tags,
                features=own_features,
                timeout_s=parse_duration(case.timeout) if case.timeout else _TIMEOUT_S,
                timeout_is_default=not case.timeout,
                locks=locks,
                exclusive=effects.sees_the_server,
                group=Group(self.name),
                fixtures=(SERVER, DATABASE, suite),
                inputs=(self.path, *files.values()),
                settings={"case": case.name, "index": index},
            )

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterator[Problem]:
        from assay.formats.docdb.effects import effects_of
        from assay.formats.docdb.files import read_suite

        cases = read_suite(self.file, self.path, _SOME_NAME)
        for case in cases:
            if not case.response:
                yield Problem(
                    f"{case.name!r} has no response yet", self.path, case.line, help="record it with --update"
                )
            elif "$db" not in case.request and "errmsg" not in case.response:
                remedy = 'add "$db": "{{.Database}}"'
                yield Problem(f"the request of {case.name!r} names no database", self.path, case.line, help=remedy)
        effects = effects_of([case.request for case in cases], _SOME_NAME)
        for collection, path in self._fixture_files().items():
            if not effects.needs(collection):
                continue
            if problem := _fixture_problem(os.path.join(self.root, path), path):
                yield Problem(f"needs a fixture that cannot be read: {problem.headline}", self.path)


def _refuse(folder: Folder, name: str, message: str, remedy: str) -> None:
    folder.refuse(Problem(message, relative(folder.entries[name].path, folder.root), help=remedy))


def _fixture_problem(file: str, shown: str) -> Problem | None:
    from assay.formats.docdb.fixture_files import read_fixture

    try:
        read_fixture(file, shown)
    except AssayError as error:
        return error.problem
    return None
