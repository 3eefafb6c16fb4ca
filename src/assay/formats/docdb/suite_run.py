"""One attempt at one suite: its database, and what becomes of its cases when the server lets them down."""

import contextlib
import time
from collections.abc import Callable
from typing import Self

from assay import AssayError, BrokenTest, Fixture, FixtureContext, Status, TestCase, Verdict
from assay.files.paths import absolute
from assay.formats.docdb.case import Case
from assay.formats.docdb.comparing import Strictness
from assay.formats.docdb.database import WorkerDatabase
from assay.formats.docdb.effects import effects_of
from assay.formats.docdb.explaining import Agrees, flaw_behind
from assay.formats.docdb.files import read_suite
from assay.formats.docdb.filling import Flaw
from assay.formats.docdb.fixture_files import FixtureFile
from assay.formats.docdb.recording import SuiteRecorder
from assay.formats.docdb.scratch import Document
from assay.formats.docdb.source import DATABASE
from assay.formats.docdb.symptoms import subject_of
from assay.protocols.mongo.connection import CommandTimeout, ConnectionLost

_FLAWS_NAMED = 3


class SuiteRun(Fixture):
    """One attempt at one suite."""

    recorder: SuiteRecorder

    def __init__(self, context: FixtureContext) -> None:
        settings = context.settings
        self._database: WorkerDatabase | None = context.fixtures.get(DATABASE.kind)
        self._fixture_files = settings["fixtures"]
        self._shown = settings["path"]
        self._file = absolute(self._shown, context.request.root)
        self.cases: list[Case] = []
        self.at_end: list[Callable[[], object]] = []
        """What to do when the suite ends, if the server still answers. An AssayError from one is ignored."""
        self._spares = contextlib.ExitStack()
        self._flaws: list[Flaw] = []
        self._listed: list[str] | None = None
        self._broken: BrokenTest | None = None
        self._read_for = ""
        """The database whose name is in `cases`."""
        self._is_prepared = False
        self._last_case = ""
        self._stopped_by = ""
        """The case after which the state that later ones rely on is unknown."""

    @property
    def database(self) -> WorkerDatabase:
        assert self._database
        return self._database

    @property
    def options(self) -> Strictness:
        return self.database.options

    def setup(self) -> Self | None:
        return self if self._database else None

    def fixture_files(self) -> dict[str, FixtureFile]:
        return self.database.fixtures

    # Before a case

    def begin(self, case: TestCase) -> Case | None:
        """The case as it is written, with the database ready for it. None if it has been given a status instead."""
        self._follow_restarts(case)
        if not (self._is_prepared or self._stopped_by or self.database.silence):
            self._prepare(case)
        if self._block_if_stopped(case):
            return None
        index: int = case.spec.settings["index"]
        if index >= len(self.cases) or self.cases[index].name != case.spec.settings["case"]:
            raise BrokenTest("its cases have changed since the run began", case.spec.path, help="run again")
        case.findings = dict.fromkeys(self._listed_flaws(case), "")
        case.findings |= {self._name_of(flaw): flaw.text for flaw in self._flaws}
        if case.findings:
            # A run that reused this result would not hear of them.
            case.forbid_reuse()
        self._last_case = case.spec.name
        return self.cases[index]

    def _listed_flaws(self, case: TestCase) -> list[str]:
        """The known failures that name a part of a fixture which this suite uses."""
        if self._listed is None:
            known = case.target.known_failures if case.target else None
            files = tuple(f"{file}/" for name, file in self._fixture_files.items() if self._effects.needs(name))
            self._listed = [name for name in known.by_name if name.startswith(files)] if known else []
        return self._listed

    def _follow_restarts(self, case: TestCase) -> None:
        service = case.service
        if not service:
            return
        if self._is_prepared and service.generation != self.database.generation:
            self._lose_state()
        if service.is_in_doubt:
            self._stopped_by = self._last_case or case.spec.name
        self.database.follow_restarts(service.generation)

    def _prepare(self, case: TestCase) -> None:
        """Not in `setup`, so that each case that could not be tried shows the cause."""
        if self._broken:
            raise self._broken.with_traceback(None)
        database = self.database
        self._broken = BrokenTest("not run: its suite's fixtures were not loaded")
        try:
            self._read()
            self._flaws = database.prepare(self._fixture_files, self._effects)
            self._read()
            self._is_prepared = True
        except (CommandTimeout, ConnectionLost) as error:
            self._give_up_loading(case, error)
        except AssayError as error:
            self._broken = BrokenTest(*error.args)
            raise self._broken from None
        self._broken = None

    def _read(self) -> None:
        name = self.database.scratch.name
        if name != self._read_for:
            self.recorder = SuiteRecorder(self._file, self._shown, name, self.options)
            self.cases = read_suite(self._file, self._shown, name)
            self._effects = effects_of([case.request for case in self.cases], name)
            self._read_for = name

    def _give_up_loading(self, case: TestCase, error: AssayError) -> None:
        """Unless a request was waiting, this case stands for the failure, and this raises."""
        self._give_up(case, error.problem.message)
        if self.database.waiting.cases():
            return
        self._broken = None
        self.database.waiting.enter(case.spec.name)
        what = self._fixture_files.get(self.database.scratch.being_filled, "the fixtures")
        message = f"{what} could not be loaded: {error}"
        # The loss of a service replaces the reason.
        case.stderr = message if case.service else ""
        raise BrokenTest(message) from None

    def _block_if_stopped(self, case: TestCase) -> bool:
        if self.database.silence:
            case.stopped_by = next(iter(self.database.waiting.cases()), "")
            case.set_status(Status.BLOCKED, f"not run: the server stopped answering at {case.stopped_by or 'a case'}")
        elif self._stopped_by:
            case.stopped_by = self._stopped_by
            case.set_status(Status.BLOCKED, f"not run: after {case.stopped_by}, what the database holds is unknown")
        return case.status is Status.BLOCKED

    # Requests

    def send(self, case: TestCase, request: Document) -> Document:
        """Send a request for which this case answers, within its time limit."""
        database, service = self.database, case.service
        database.waiting.enter(case.spec.name)
        try:
            reply = database.connection.command(request, case.timeout_s)
        except BaseException as error:
            self._lose_state()
            case.details["symptom"] = {"subject": subject_of(request)}
            if isinstance(error, CommandTimeout | ConnectionLost):
                self._after_no_reply(case, error)
            if not database.silence:
                database.waiting.leave()
            raise
        if service and service.alone:
            # It is a suspect, and a request may be answered and still wedge the server.
            self._probe(case, database.scratch.silence)
        database.waiting.leave()
        return reply

    def _after_no_reply(self, case: TestCase, error: AssayError) -> None:
        is_ours = bool(case.service and case.service.is_ours)
        self._probe(case, lambda: self.database.scratch.silence_after_no_reply(thorough=is_ours))
        if is_ours or not self.database.silence:
            return
        first, *others = self.database.waiting.cases()
        if first != case.spec.name:
            self._block_if_stopped(case)
            raise AssayError(error.problem.message)
        case.warn("the server has answered nothing since")
        if others:
            case.warn(f"this request had waited longest, but so did {', '.join(others)}; -j 1 tells them apart")

    def _probe(self, case: TestCase, find_silence: Callable[[], str | None]) -> None:
        started = time.monotonic()
        if silence := find_silence():
            self._give_up(case, silence)
        if case.service:
            case.service.report_working(probed=not silence)
        # This wait is ours, not the case's.
        case.processes.deadline += time.monotonic() - started

    def _give_up(self, case: TestCase, silence: str) -> None:
        self.database.silence = silence
        if case.service and case.service.is_ours:
            case.service.report_silent(silence.replace(self.database.connection.address, "it"))
        else:
            self.database.waiting.announce_silence(self.database.generation)

    def _lose_state(self) -> None:
        self.database.mark_dirty()
        self._is_prepared = False
        if not self._effects.only_reads:
            self._stopped_by = self._last_case

    def ask(self, command: Document) -> Document:
        """Send a command of our own, which names its `$db`. Raises AssayError if no reply comes."""
        return self.database.ask(command)

    def spare(self, case: TestCase, seed: int) -> tuple[str, list[Flaw]]:
        """The name and flaws of one more database with the fixtures, shuffled by `seed`, until the suite ends."""
        try:
            scratch = self.database.spare(self._effects, seed, self._spares)
            return scratch.name, scratch.flaws()
        except (CommandTimeout, ConnectionLost) as error:
            self._give_up_loading(case, error)
            self._block_if_stopped(case)
            raise

    # Incomplete fixtures

    def require_whole_fixtures(self) -> None:
        """Before a reply is recorded."""
        if self._flaws:
            remedy = "record on a server that holds the whole fixture"
            raise BrokenTest(f"not recorded: {self._incomplete()}", help=remedy)

    def amend(
        self, case: TestCase, verdict: Verdict, request: Document, expected: Document, reply: Document, agrees: Agrees
    ) -> Verdict:
        """The verdict, given what the fixtures lack. `agrees(expected, reply)` compares as the case does."""
        if not self._flaws:
            return verdict
        if verdict.status is Status.PASS:
            return Verdict(Status.PASS, self._incomplete())
        flaw = flaw_behind(self._flaws, self.database.fixtures, request, expected, reply, agrees)
        if not flaw:
            return Verdict(verdict.status, f"{verdict.reason}; {self._incomplete()}")
        case.stopped_by = self._name_of(flaw)
        return Verdict(Status.BLOCKED, f"its reply differs only by {case.stopped_by}, which the server does not hold")

    def _name_of(self, flaw: Flaw) -> str:
        return f"{self._fixture_files[flaw.collection]}/{flaw.label}"

    def _incomplete(self) -> str:
        names = [self._name_of(flaw) for flaw in self._flaws[:_FLAWS_NAMED]]
        if len(self._flaws) > _FLAWS_NAMED:
            names.append(f"{len(self._flaws) - _FLAWS_NAMED} more")
        return f"its fixture was incomplete, without {', '.join(names)}"

    def teardown(self) -> None:
        while self.at_end:
            with contextlib.suppress(AssayError):
                self.at_end.pop()()
        self._spares.close()
        if self._database and self._database.is_shared:
            self._database.drop(self._database.scratch)
