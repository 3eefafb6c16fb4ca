"""Running a suite: its cases' requests in order, each reply judged or recorded."""

from typing import Self

from assay import AssayError, BrokenTest, ExecutionPolicy, Fixture, FixtureContext, Status, TestCase, Verdict
from assay.files.paths import absolute
from assay.formats.docdb.comparing import Strictness, compare_replies
from assay.formats.docdb.database import Stage
from assay.formats.docdb.effects import effects_of
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.files import Case, read_suite
from assay.formats.docdb.options import STRICTNESS
from assay.formats.docdb.recording import SuiteRecorder
from assay.formats.docdb.scratch import Document
from assay.formats.docdb.server import NO_SERVER, NO_URI
from assay.formats.docdb.source import STAGE, SUITE
from assay.protocols.mongo.connection import CommandTimeout


class SuiteRun(Fixture):
    """One attempt at one suite."""

    recorder: SuiteRecorder

    def __init__(self, context: FixtureContext) -> None:
        settings = context.settings
        self._stage: Stage | None = context.fixtures.get(STAGE.kind)
        self._fixture_files = settings["fixtures"]
        self._shown = settings["path"]
        self._file = absolute(self._shown, context.request.root)
        self.options = Strictness(**{one.name: context.request.option(one) for one in STRICTNESS})
        self.cases: list[Case] = []
        self._obstacle: BrokenTest | None = None
        self._prepared = False

    @property
    def stage(self) -> Stage:
        assert self._stage
        return self._stage

    def setup(self) -> Self | None:
        return self if self._stage else None

    def prepare(self) -> None:
        """Not in `setup`, so that each case that could not be tried shows the cause."""
        if self._obstacle:
            raise self._obstacle.with_traceback(None)
        if self._prepared:
            return
        self._obstacle = BrokenTest("not run: its suite's fixtures were not loaded")
        try:
            database = self.stage.scratch.name
            self.recorder = SuiteRecorder(self._file, self._shown, database, self.options)
            self.cases = read_suite(self._file, self._shown, database)
            self.stage.prepare(self._fixture_files, effects_of([case.request for case in self.cases], database))
        except AssayError as error:
            self._obstacle = BrokenTest(*error.args)
            raise self._obstacle from None
        self._obstacle, self._prepared = None, True

    def send(self, case: Case, timeout_s: float) -> Document:
        try:
            return self.stage.connection.command(case.request, timeout_s)
        except BaseException:
            self._obstacle = BrokenTest(f"not run: {case.name} got no reply, so what the database holds is unknown")
            self.stage.spoil()
            raise

    def teardown(self) -> None:
        if self._stage and self._stage.is_shared:
            self._stage.drop()


class RequestPolicy(ExecutionPolicy):
    _written: Case

    def __init__(self, case: TestCase) -> None:
        self._suite: SuiteRun = case.fixtures[SUITE]

    def setup(self, case: TestCase) -> None:
        if not self._suite:
            case.set_status(Status.BLOCKED, NO_URI if case.target and case.target.service else NO_SERVER)
            return
        self._suite.prepare()
        index, cases = case.spec.settings["index"], self._suite.cases
        if index >= len(cases) or cases[index].name != case.spec.settings["case"]:
            raise BrokenTest("its cases have changed since the run began", case.spec.path, help="run again")
        self._written = cases[index]

    def execute(self, case: TestCase) -> Document | Verdict:
        try:
            return self._suite.send(self._written, case.timeout_s)
        except CommandTimeout as error:
            return Verdict(Status.TIMEOUT, str(error))

    def judge(self, case: TestCase, outcome: Document | Verdict) -> Verdict:
        if isinstance(outcome, Verdict):
            return outcome
        expected = self._written.response
        comparison = compare_replies(expected, outcome, self._suite.options)
        if expected and not comparison.total:
            return Verdict(Status.PASS)
        if case.request.update:
            try:
                self._suite.recorder.record(self._written, outcome, case.request.secrets)
            except AssayError as error:
                raise BrokenTest(*error.args) from None
            return Verdict(Status.PASS, f"updated {case.spec.path}")
        case.differences = comparison.differences
        case.stdout = compact_text(outcome)
        if not expected:
            raise BrokenTest("it has no response yet: --update records one")
        count = comparison.total
        return Verdict(Status.FAIL, f"the reply differs from the response in {count} place{'' if count == 1 else 's'}")
