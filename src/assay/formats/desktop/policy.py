"""A scenario as a case of the engine."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from typing import TYPE_CHECKING, Any

from assay import ExecutionPolicy, Status, Verdict
from assay.files.paths import absolute
from assay.formats.desktop.evidence.batch import folder_for
from assay.formats.desktop.evidence.recorder import Recorder
from assay.formats.desktop.llm.model import Model, model_for
from assay.formats.desktop.options import ALLOW_COMMANDS
from assay.formats.desktop.outcome import ModelUse, Outcome
from assay.formats.desktop.performance import Performance
from assay.formats.desktop.plans.lessons import Teacher
from assay.formats.desktop.plans.plan import Plan
from assay.formats.desktop.plans.planned import Planned
from assay.formats.desktop.scenario import Scenario
from assay.formats.desktop.servers import ToolFault
from assay.formats.desktop.stage import Stage
from assay.formats.desktop.verdict import is_wrong_answer

if TYPE_CHECKING:
    from assay import TestCase
    from assay.formats.desktop.workplace import Workplace

_STATUSES = {"PASS": Status.PASS, "FAIL": Status.FAIL}
_NOT_EXCUSED = "no known-failure line excuses a step that was left undone, or a failed clean-up"


class ScenarioPolicy(ExecutionPolicy):
    """Waiting for a turn, resetting, opening the Target App and cleaning up are outside the scenario's time limit."""

    def __init__(self, case: TestCase) -> None:
        self._scenario = Scenario.from_data(case.spec.settings["scenario"])
        self._outcome = Outcome(self._scenario.id, self._scenario.category, time.time())
        self._held = contextlib.ExitStack()
        self._recorder: Recorder | None = None
        self._performance: Performance | None = None
        self._planned: Planned | None = None
        self._model: Model | None = None
        self._is_finished = False

    def setup(self, case: TestCase) -> None:
        workplace: Workplace = case.fixtures["desktop"]
        self._held.enter_context(workplace.turn(case.processes))
        # The scenario's programs are gone before another scenario has its turn.
        self._held.callback(case.processes.close)
        self._outcome.started = time.time()
        self._recorder = Recorder(folder_for(case))
        request = case.request
        path = absolute(case.spec.path, request.root)
        plan = Plan.load(self._scenario, path, workplace.settings)
        self._model = model_for(request, workplace.settings, case.processes)
        try:
            workplace.reset()
            stage = Stage(self._scenario, workplace, self._recorder, case.processes, path=path, update=request.update)
        except ToolFault as fault:
            case.set_status(Status.BLOCKED, str(fault))
            return
        self._outcome.environment = workplace.description
        allowed = workplace.settings.allow_commands or bool(request.option(ALLOW_COMMANDS))
        self._planned = Planned(stage, plan, _teacher(stage, self._model) if self._model else None)
        self._performance = Performance(self._planned, self._outcome, allow_commands=allowed)
        self._performance.open_apps()

    def execute(self, case: TestCase) -> Any:
        performance = self._performance
        assert performance
        performance.stage.deadline = case.processes.deadline
        performance.perform()
        if performance.timed_out:
            case.processes.expired = True

    def judge(self, case: TestCase, outcome: Any) -> Verdict:
        assert self._performance
        ended = self._performance.finish()
        self._is_finished = True
        known = case.target and case.target.known_failures
        if ended.status == "FAIL" and known and known.entry_for(case.spec.name) and not is_wrong_answer(ended):
            return Verdict(Status.BLOCKED, f"{_NOT_EXCUSED}\n{ended.reason}")
        return Verdict(_STATUSES.get(ended.status, Status.BLOCKED), ended.reason)

    def teardown(self, case: TestCase) -> None:
        with self._held:
            try:
                if (performance := self._performance) and not self._is_finished:
                    performance.interruption = performance.interruption or case.reason or "it was stopped"
                    if case.status is Status.TIMEOUT and performance.timed_out:
                        case.reason += performance.interruption.removeprefix("timed out")
                    performance.finish()
            finally:
                self._report(case)

    def _report(self, case: TestCase) -> None:
        outcome = self._outcome
        if performance := self._performance:
            performance.conclude()
            for name, count in performance.measurements().items():
                case.add_measurement(name, count)
        else:
            outcome.ended, outcome.reason, outcome.observations = time.time(), case.reason, case.reason
        try:
            if performance:
                self._learn(case)
        finally:
            self._write_evidence(case)
        # The evidence has rules of its own, and what it does not let pass must not pass here.
        if case.status is Status.PASS and outcome.status != "PASS":
            case.set_status(Status.BLOCKED, outcome.reason)

    def _write_evidence(self, case: TestCase) -> None:
        outcome = self._outcome
        if outcome.status == "PASS" and case.status is not Status.PASS:
            outcome.status, outcome.reason = "BLOCKED", case.reason
        if self._recorder:
            self._recorder.finish(outcome, case.request.secrets.hide)
            self._recorder.attach(case.evidence, outcome, case.request.root)

    def _learn(self, case: TestCase) -> None:
        """Keep what the model found out, and say what it cost."""
        assert self._planned
        if model := self._model:
            self._outcome.model = ModelUse(model.name, **dataclasses.asdict(model.usage))
        used = self._outcome.model
        case.add_measurement("model_calls", used.calls)
        case.add_measurement("model_tokens", used.input_tokens + used.output_tokens)
        case.add_measurement("model_seconds", round(used.seconds, 3))
        if case.target and not case.target.may_record:
            if used.calls:
                case.warn(f"the plan was not saved: {case.target.name} is not the reference target")
        elif case.status is not Status.CANCELLED:
            for message in self._planned.save(f"model {used.name}", case.request.secrets, self._outcome):
                case.warn(message)


def _teacher(stage: Stage, model: Model) -> Teacher:
    from assay.formats.desktop.teaching import teacher_for

    return teacher_for(stage, model)
