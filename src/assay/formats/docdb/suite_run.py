"""One attempt at one suite: its database, and what becomes of its cases when the server lets them down."""

import contextlib
from collections.abc import Callable
from typing import Self

from assay import AssayError, BrokenTest, Fixture, FixtureContext, TestCase, Verdict
from assay.files.paths import absolute
from assay.formats.docdb.comparing import Strictness
from assay.formats.docdb.database import WorkerDatabase
from assay.formats.docdb.effects import effects_of
from assay.formats.docdb.files import Case, read_suite
from assay.formats.docdb.options import STRICTNESS
from assay.formats.docdb.recording import SuiteRecorder
from assay.formats.docdb.scratch import Document
from assay.formats.docdb.source import DATABASE
from assay.formats.docdb.symptoms import subject_of


class SuiteRun(Fixture):
    """One attempt at one suite."""

    recorder: SuiteRecorder

    def __init__(self, context: FixtureContext) -> None:
        settings = context.settings
        self._database: WorkerDatabase | None = context.fixtures.get(DATABASE.kind)
        self._fixture_files = settings["fixtures"]
        self._shown = settings["path"]
        self._file = absolute(self._shown, context.request.root)
        self.options = Strictness(**{one.name: context.request.option(one) for one in STRICTNESS})
        self.cases: list[Case] = []
        self.at_end: list[Callable[[], object]] = []
        """What to do when the suite ends, if the server still answers. An AssayError from one is ignored."""
        self._blocker: BrokenTest | None = None
        self._prepared = False

    @property
    def database(self) -> WorkerDatabase:
        assert self._database
        return self._database

    def setup(self) -> Self | None:
        return self if self._database else None

    def begin(self, case: TestCase) -> Case | None:
        """The case as it is written, with the database ready for it. None if it has been given a status instead."""
        try:
            self._prepare()
        except BrokenTest:
            case.stopped_by = self.database.unanswered
            raise
        index = case.spec.settings["index"]
        if index >= len(self.cases) or self.cases[index].name != case.spec.settings["case"]:
            raise BrokenTest("its cases have changed since the run began", case.spec.path, help="run again")
        return self.cases[index]

    def _prepare(self) -> None:
        """Not in `setup`, so that each case that could not be tried shows the cause."""
        if self._blocker:
            raise self._blocker.with_traceback(None)
        if self._prepared:
            return
        self._blocker = BrokenTest("not run: its suite's fixtures were not loaded")
        try:
            database = self.database.scratch.name
            self.recorder = SuiteRecorder(self._file, self._shown, database, self.options)
            self.cases = read_suite(self._file, self._shown, database)
            self.database.prepare(self._fixture_files, effects_of([case.request for case in self.cases], database))
        except AssayError as error:
            self._blocker = BrokenTest(*error.args)
            raise self._blocker from None
        self._blocker = None
        self._prepared = True

    def send(self, case: TestCase, request: Document) -> Document:
        """Send a request for which this case answers, within its time limit."""
        try:
            return self.database.connection.command(request, case.timeout_s)
        except BaseException:
            name = case.spec.settings["case"]
            self._blocker = BrokenTest(f"not run: {name} got no reply, so what the database holds is unknown")
            self.database.mark_dirty()
            self.database.unanswered = case.spec.name
            case.details["symptom"] = {"subject": subject_of(request)}
            raise

    def ask(self, command: Document) -> Document:
        """Send a command of our own, which names its `$db`. Raises AssayError if no reply comes."""
        return self.database.ask(command)

    def reload(self) -> None:
        """Make the database as it was before the suite's first case, with another shuffle."""
        self.database.reload()

    def require_whole_fixtures(self) -> None:
        """Before a reply is recorded."""

    def amend(
        self,
        case: TestCase,
        verdict: Verdict,
        request: Document,
        expected: Document,
        reply: Document,
        agrees: Callable[[Document, Document], bool],
    ) -> Verdict:
        """The verdict, given what the fixtures lack. `agrees(expected, reply)` compares as the case does."""
        return verdict

    def teardown(self) -> None:
        while self.at_end:
            with contextlib.suppress(AssayError):
                self.at_end.pop()()
        if self._database and self._database.is_shared:
            self._database.drop()
