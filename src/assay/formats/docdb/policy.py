"""Running a suite: its cases' requests in order, each reply judged or recorded."""

from typing import Self

from assay import AssayError, BrokenTest, ExecutionPolicy, Fixture, FixtureContext, Secrets, Status, TestCase, Verdict
from assay.compare.line_diff import document_text
from assay.files.paths import absolute
from assay.formats.docdb.comparing import Strictness, compare_replies
from assay.formats.docdb.database import WorkerDatabase
from assay.formats.docdb.effects import effects_of
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.files import Case, read_suite
from assay.formats.docdb.options import STRICTNESS
from assay.formats.docdb.recording import SuiteRecorder
from assay.formats.docdb.scratch import Document
from assay.formats.docdb.server import NO_SERVER, NO_URI
from assay.formats.docdb.source import DATABASE, SUITE
from assay.formats.docdb.symptoms import subject_of, symptom_of, with_general_kind
from assay.formats.docdb.wrappers import to_json
from assay.protocols.mongo.connection import CommandTimeout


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


class RequestPolicy(ExecutionPolicy):
    """Sends one case's request, and compares the reply with its response or records it."""

    _written: Case

    def __init__(self, case: TestCase) -> None:
        self._was_sent = False
        self._suite: SuiteRun = case.fixtures[SUITE]

    def setup(self, case: TestCase) -> None:
        if not self._suite:
            has_service = case.target and case.target.service
            case.set_status(Status.BLOCKED, NO_URI if has_service else NO_SERVER)
            return
        try:
            self._suite.prepare()
        except BrokenTest:
            case.stopped_by = self._suite.database.unanswered
            raise
        index = case.spec.settings["index"]
        cases = self._suite.cases
        if index >= len(cases) or cases[index].name != case.spec.settings["case"]:
            raise BrokenTest("its cases have changed since the run began", case.spec.path, help="run again")
        self._written = cases[index]

    def execute(self, case: TestCase) -> Document | Verdict:
        self._was_sent = True
        try:
            return self._suite.send(self._written, case.timeout_s)
        except BaseException as error:
            self._suite.database.unanswered = case.spec.name
            case.details["symptom"] = {"subject": subject_of(self._written.request)}
            if isinstance(error, CommandTimeout):
                return Verdict(Status.TIMEOUT, str(error))
            raise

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
        case.differences = [with_general_kind(difference) for difference in comparison.differences]
        case.stdout = compact_text(outcome)
        if not expected:
            raise BrokenTest("it has no response yet: --update records one")
        case.details["symptom"] = symptom_of(self._written.request, expected, outcome, comparison.differences)
        places = "place" if comparison.total == 1 else "places"
        return Verdict(Status.FAIL, f"the reply differs from the response in {comparison.total} {places}")

    def teardown(self, case: TestCase) -> None:
        if not self._was_sent or case.status is Status.PASS:
            return
        request = to_json(self._written.request)
        if "pwd" in request:
            request["pwd"] = "***"
        # The run is not told of these, or --update would refuse every reply that holds the stored value.
        own_secrets = Secrets()
        own_secrets.learn(request)
        case.set_input("request", own_secrets.hide(document_text(request)))
