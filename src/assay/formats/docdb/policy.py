"""Running a case: its request is sent, and the reply judged or recorded."""

from assay import AssayError, BrokenTest, ExecutionPolicy, Secrets, Status, TestCase, Verdict
from assay.compare.line_diff import document_text
from assay.formats.docdb.comparing import compare_replies
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.files import Case
from assay.formats.docdb.scratch import Document
from assay.formats.docdb.server import NO_SERVER, NO_URI
from assay.formats.docdb.source import SUITE
from assay.formats.docdb.suite_run import SuiteRun
from assay.formats.docdb.symptoms import symptom_of, with_general_kind
from assay.formats.docdb.wrappers import to_json
from assay.protocols.mongo.connection import CommandTimeout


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
        if written := self._suite.begin(case):
            self._written = written

    def execute(self, case: TestCase) -> Document | Verdict:
        self._was_sent = True
        try:
            return self._suite.send(case, self._written.request)
        except CommandTimeout as error:
            return Verdict(Status.TIMEOUT, str(error))

    def judge(self, case: TestCase, outcome: Document | Verdict) -> Verdict:
        if isinstance(outcome, Verdict):
            return outcome
        verdict = self._compare(case, outcome)
        return self._suite.amend(case, verdict, self._written.request, self._written.response, outcome, self._agrees)

    def _agrees(self, expected: Document, reply: Document) -> bool:
        return not compare_replies(expected, reply, self._suite.options, self._written).total

    def _compare(self, case: TestCase, outcome: Document) -> Verdict:
        expected = self._written.response
        comparison = compare_replies(expected, outcome, self._suite.options, self._written)
        if expected and not comparison.total:
            return Verdict(Status.PASS)
        if case.request.update:
            self._suite.require_whole_fixtures()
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
