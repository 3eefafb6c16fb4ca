"""Giving inputs to one target's runner, in the way that `assay run` gives it scenarios."""

import contextlib
import os
import shutil
from typing import TYPE_CHECKING, NamedTuple

import assay
from assay import AssayError, BrokenTest, Fault, Subject, TestCase
from assay.files.paths import absolute
from assay.files.text import read_bytes
from assay.formats.tc.faults import HANG, FaultFinder, fault_behind, refusal_in
from assay.formats.tc.folders import FolderScenario
from assay.formats.tc.fuzz.inputs import Input, Kind
from assay.formats.tc.hook_search import SUITE_FIXTURE
from assay.formats.tc.hooks import Hooks
from assay.formats.tc.policy import ScenarioPolicy
from assay.formats.tc.replies import Answer
from assay.formats.tc.scenario import NO_OUTPUT, PERSISTENT_RUNNER, Expectations
from assay.formats.tc.settings import settings_of
from assay.process.supervisor import Child
from assay.process.tree import children_of

if TYPE_CHECKING:
    from assay.formats.tc.persistent import PersistentRunner

# The name of the scenario, both in the search and in a finding's suite, since a runner may print it.
SCENARIO = "found"
# In an outcome, this stands for the input's folder, which is another for each target and for the written case.
INPUT_FOLDER = b"/folder-of-the-input-in-assay-fuzz"


class Outcome(NamedTuple):
    """All that a scenario could check."""

    stdout: bytes = b""
    exit_code: int = 0
    stderr: bytes = b""
    files: tuple[tuple[str, bytes], ...] = ()
    is_skipped: bool = False

    def replaced(self, old: bytes, new: bytes) -> "Outcome":
        files = tuple((name, content.replace(old, new)) for name, content in self.files)
        return self._replace(stdout=self.stdout.replace(old, new), stderr=self.stderr.replace(old, new), files=files)


class _Trial(FolderScenario):
    """A scenario that expects nothing."""

    checks_stderr = False

    def expectations(self, *, updating: bool) -> Expectations:
        return Expectations(exit_code="any", stderr=NO_OUTPUT if self.checks_stderr else None)


class Turns:
    """A suite's hooks work in its folder, so they are set up for one target at a time."""

    def __init__(self) -> None:
        self.holder: Runner | None = None


class Runner(Subject):
    def __init__(self, case: TestCase, finder: FaultFinder, turns: Turns) -> None:
        self._case = case
        self._finder = finder
        self._turns = turns
        self._settings = settings_of(case.spec.settings)
        self._hooks: Hooks | None = case.fixtures.get(SUITE_FIXTURE)
        self._persistent: PersistentRunner | None = case.fixtures.get(PERSISTENT_RUNNER)
        self._set_up = contextlib.ExitStack()
        self._space = assay.ExecutionSpace(case.request.root, None)
        self._trials: dict[Kind, _Trial] = {}
        self._env = dict(case.env)
        self._begins_with_helpers = False
        self._is_fresh = True

    def ask(self, input: Input, timeout_s: float) -> assay.Answer:
        case = self._case
        self._take_turn()
        case.stdout = case.stderr = ""
        case.env = dict(self._env)
        policy = ScenarioPolicy(case, self._trial(input), SCENARIO)
        try:
            policy.setup(case)
            return self._answer(policy, input, timeout_s)
        except BrokenTest as error:
            said = f": {case.stderr.strip()[-500:]}" if case.stderr.strip() else ""
            raise BrokenTest(error.problem.message + said, error.problem.path, help=error.problem.help) from None
        finally:
            policy.teardown(case)
            case.workspace.close()

    def _answer(self, policy: ScenarioPolicy, input: Input, timeout_s: float) -> assay.Answer:
        case = self._case
        before = self._processes_near_the_runner()
        try:
            outcome = policy.execute(case, timeout_s)
            if outcome is None or (isinstance(outcome, Child) and outcome.timed_out):
                return assay.Answer(Outcome(), fault=HANG)
            if isinstance(outcome, Child):
                answer, leaks = policy.answer_of(outcome), outcome.left_behind
            else:
                answer, leaks = outcome, self._leaks_since(before)
        except BrokenTest:
            raise
        except AssayError as error:
            return assay.Answer(Outcome(), fault=fault_behind(error, case.stderr))
        if answer.exit_code and answer.exit_code == self._settings.skip_exit_code:
            answer.skipped = "the runner does not support this case"
        given = repr(input.value) if answer.exit_code else ""
        fault: Fault | None = self._finder.fault(answer, case.stderr, given, leaks)
        if leaks:
            case.processes.close()
        refusal = refusal_in(answer, case.stderr)
        files = _written(answer, input.kind)
        value = Outcome(answer.printed, answer.exit_code, answer.stderr, files, bool(answer.skipped))
        value = value.replaced(os.fsencode(self._trials[input.kind].folder), INPUT_FOLDER)
        return assay.Answer(value, accepted=bool(fault) or refusal is None, reason=refusal or "", fault=fault)

    def _processes_near_the_runner(self) -> set[int]:
        """A persistent runner, its children, and orphans, which this worker adopts."""
        if not self._persistent:
            return set()
        pid = self._persistent.pid
        return children_of(os.getpid()) | (children_of(pid) if pid else set())

    def _leaks_since(self, before: set[int]) -> list[str]:
        """Only a shutdown shows what a persistent runner leaks, so there is one whenever an input may be to blame."""
        assert self._persistent
        was_fresh, self._is_fresh = self._is_fresh, False
        pid = self._persistent.pid
        started = self._processes_near_the_runner() - before - {pid}
        has_just_begun = pid not in before
        is_harmless = not started or (has_just_begun and self._begins_with_helpers)
        if is_harmless and not was_fresh and not self._persistent.is_in_doubt:
            return []
        leaks = self._persistent.finish()
        if has_just_begun and not leaks:
            self._begins_with_helpers = bool(started)
        return leaks

    def _trial(self, input: Input) -> _Trial:
        """A scenario's folder with this input in it."""
        trial = self._trials.get(input.kind)
        folder = trial.folder if trial else self._new_folder(input.kind)
        for name, content in input.files().items():
            # Truncating a file would make some filesystems write it out to the disk.
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{folder}/{name}")
            with open(f"{folder}/{name}", "wb", buffering=0) as file:
                file.write(content)
        if not trial:
            trial = self._trials[input.kind] = _Trial(folder, folder, self._settings._replace(check_input=False))
            trial.checks_stderr = input.kind.checks_stderr
        return trial

    def _new_folder(self, kind: Kind) -> str:
        folder = self._space.scratch()
        for path in kind.beside:
            source = absolute(path, self._case.request.root)
            copy = shutil.copytree if os.path.isdir(source) else shutil.copy
            copy(source, f"{folder}/{os.path.basename(path)}")
        return folder

    def _take_turn(self) -> None:
        hooks = self._hooks
        if not (hooks and (hooks.named("setup") or hooks.named("teardown"))) or self._turns.holder is self:
            return
        if self._turns.holder:
            self._turns.holder.reset()
        self._set_up.enter_context(hooks.take_turn())
        self._turns.holder = self
        self._set_up.callback(hooks.tear_down)
        hooks.begin()
        hooks.set_up()

    def reset(self) -> None:
        if self._turns.holder is self:
            self._turns.holder = None
        self._is_fresh = True
        with self._set_up:
            leaks = self._persistent.finish() if self._persistent else []
        if leaks:
            message = f"the persistent runner left {', '.join(leaks[:3])} running when it was shut down"
            raise AssayError(message, help="have it end what it starts")

    def close(self) -> None:
        try:
            self.reset()
        finally:
            self._space.close()


def _written(answer: Answer, kind: Kind) -> tuple[tuple[str, bytes], ...]:
    paths = {name: f"{answer.folder}/{name}" for name in kind.checked_files}
    return tuple((name, read_bytes(path, name)) for name, path in paths.items() if os.path.isfile(path))
