"""Running a case: its request is sent, and the reply judged or recorded."""

from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from assay import AssayError, BrokenTest, ExecutionPolicy, Secrets, Status, TestCase, Verdict
from assay.compare.line_diff import document_text
from assay.compare.matcher import Comparison
from assay.formats.docdb.case import Case
from assay.formats.docdb.comparing import compare_replies
from assay.formats.docdb.conditions import ServerFacts
from assay.formats.docdb.conversation import Conversation
from assay.formats.docdb.cursors import BrokenCursor, Document
from assay.formats.docdb.database import WorkerDatabase
from assay.formats.docdb.extjson import compact_text
from assay.formats.docdb.server import NO_SERVER, NO_URI
from assay.formats.docdb.source import SUITE
from assay.formats.docdb.suite_run import SuiteRun
from assay.formats.docdb.symptoms import symptom_of, with_general_kind
from assay.formats.docdb.updating import SuiteUpdate, should_follow
from assay.formats.docdb.wrappers import to_json
from assay.protocols.mongo.connection import CommandTimeout, ConnectionLost


class _Attempt:
    """What the cases of one SuiteRun share."""

    def __init__(self, suite: SuiteRun) -> None:
        self.conversation = Conversation(suite.cases)
        self.update: SuiteUpdate | None = None
        self.unsaved: dict[str, Verdict] = {}
        """For each name, what becomes of the cases that use it if it has no value."""
        suite.at_end.append(partial(self.conversation.end, suite.ask))


_ATTEMPTS: WeakKeyDictionary[SuiteRun, _Attempt] = WeakKeyDictionary()
_FACTS: WeakKeyDictionary[WorkerDatabase, ServerFacts] = WeakKeyDictionary()


def _where_it_differs(comparison: Comparison) -> str:
    first = comparison.differences[0].path
    if comparison.total == 1:
        return f"the reply differs from the response at {first}"
    return f"the reply differs from the response in {comparison.total} places, first at {first}"


class RequestPolicy(ExecutionPolicy):
    """Sends one case's request, and compares the reply with its response or records it."""

    _written: Case
    _attempt: _Attempt

    def __init__(self, case: TestCase) -> None:
        self._request: Document | None = None
        self._suite: SuiteRun = case.fixtures[SUITE]

    def setup(self, case: TestCase) -> None:
        suite = self._suite
        if not suite:
            has_service = case.target and case.target.service
            case.set_status(Status.BLOCKED, NO_URI if has_service else NO_SERVER)
            return
        written = suite.begin(case)
        if not written:
            return
        if suite not in _ATTEMPTS:
            _ATTEMPTS[suite] = _Attempt(suite)
            suite.at_end.append(partial(_ATTEMPTS.pop, suite))
        self._written, self._attempt = written, _ATTEMPTS[suite]
        obstacle = self._obstacle(case)
        self._note_fate_of_users(obstacle.status if obstacle else Status.BLOCKED)
        if obstacle:
            case.set_status(obstacle.status, obstacle.reason)
            self._attempt.conversation.forget(written)
        elif case.request.update and not self._attempt.update:
            self._attempt.update = SuiteUpdate(case, suite, self._attempt.conversation)

    def _obstacle(self, case: TestCase) -> Verdict | None:
        facts = _FACTS.setdefault(self._suite.database, ServerFacts())
        if version := facts.version(self._suite.ask):
            case.details["target_version"] = version
        if self._written.requires and (unmet := facts.unmet(self._written.requires, self._suite.ask)):
            return unmet
        for name in self._attempt.conversation.lacks(self._written):
            return self._attempt.unsaved.get(name) or Verdict(Status.BLOCKED, f"not run: {name!r} was not saved")
        return None

    def _note_fate_of_users(self, status: Status) -> None:
        for name in self._written.save:
            reason = f"not run: it uses {name!r}, which {self._written.name} did not save"
            self._attempt.unsaved[name] = Verdict(status, reason)

    def execute(self, case: TestCase) -> Document | Verdict:
        conversation, written = self._attempt.conversation, self._written
        self._request = conversation.request_of(written)
        if case.request.update:
            written = replace(written, follow=should_follow(written))
        try:
            return conversation.exchange(written, partial(self._suite.send, case), case.timeout_s)
        except CommandTimeout as error:
            return Verdict(Status.TIMEOUT, str(error))
        except BrokenCursor as error:
            return Verdict(Status.FAIL, str(error))

    def judge(self, case: TestCase, outcome: Document | Verdict) -> Verdict:
        if isinstance(outcome, Verdict):
            self._attempt.conversation.forget(self._written)
            return outcome
        conversation = self._attempt.conversation
        request = conversation.request_of(self._written)
        expected = conversation.response_of(self._written)
        try:
            if update := self._attempt.update:
                verdict = self._update(case, update, outcome)
            else:
                verdict = self._compare(case, request, expected, outcome)
        finally:
            missing = conversation.save(self._written, outcome, self._suite.options)
        if missing and verdict.status is Status.PASS:
            case.stdout = compact_text(outcome)
            verdict = Verdict(Status.FAIL, f"the reply has nothing to save at {missing[0]}")
        return self._suite.amend(case, verdict, request, expected, outcome, self._agrees)

    def _agrees(self, expected: Document, reply: Document) -> bool:
        return not compare_replies(expected, reply, self._suite.options, self._written).total

    def _update(self, case: TestCase, update: SuiteUpdate, reply: Document) -> Verdict:
        try:
            self._written, summary = update.update(case, self._written, reply)
        except BrokenCursor as error:
            raise BrokenTest(f"not recorded: in a replay, {error}") from None
        except (BrokenTest, CommandTimeout, ConnectionLost):
            raise
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        return Verdict(Status.PASS, summary)

    def _compare(self, case: TestCase, request: Document, expected: Document, reply: Document) -> Verdict:
        comparison = compare_replies(expected, reply, self._suite.options, self._written)
        if expected and not comparison.total:
            return Verdict(Status.PASS)
        case.differences = [with_general_kind(difference) for difference in comparison.differences]
        case.stdout = compact_text(reply)
        if not expected:
            raise BrokenTest("it has no response yet: --update records one")
        symptom = symptom_of(request, expected, reply, comparison.differences)
        case.details["symptom"] = symptom
        return Verdict(Status.FAIL, symptom.get("message") or _where_it_differs(comparison))

    def teardown(self, case: TestCase) -> None:
        if self._request is None or case.status is Status.PASS:
            return
        request = to_json(self._request)
        if "pwd" in request:
            request["pwd"] = "***"
        # The run is not told of these, or --update would refuse every reply that holds the stored value.
        own_secrets = Secrets()
        own_secrets.learn(request)
        case.set_input("request", own_secrets.hide(document_text(request)))
