"""One attempt at one suite: its database, and what becomes of its cases when the server lets them down."""

from typing import Self

from assay import AssayError, BrokenTest, Fixture, FixtureContext
from assay.files.paths import absolute
from assay.formats.docdb.comparing import Strictness
from assay.formats.docdb.database import WorkerDatabase
from assay.formats.docdb.effects import effects_of
from assay.formats.docdb.files import Case, read_suite
from assay.formats.docdb.options import STRICTNESS
from assay.formats.docdb.recording import SuiteRecorder
from assay.formats.docdb.scratch import Document
from assay.formats.docdb.source import DATABASE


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
        self._blocker: BrokenTest | None = None
        self._prepared = False

    @property
    def database(self) -> WorkerDatabase:
        assert self._database
        return self._database

    def setup(self) -> Self | None:
        return self if self._database else None

    def prepare(self) -> None:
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

    def send(self, case: Case, timeout_s: float) -> Document:
        try:
            return self.database.connection.command(case.request, timeout_s)
        except BaseException:
            self._blocker = BrokenTest(f"not run: {case.name} got no reply, so what the database holds is unknown")
            self.database.mark_dirty()
            raise

    def teardown(self) -> None:
        if self._database and self._database.is_shared:
            self._database.drop()
