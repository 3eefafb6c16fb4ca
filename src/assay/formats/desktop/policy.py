"""A scenario as a case of the engine."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from typing import Any

from assay import ExecutionPolicy, Status, TestCase, Verdict
from assay.files.paths import absolute
from assay.formats.desktop.agent.model import Model, model_for
from assay.formats.desktop.agent.model_resolver import ModelResolver
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.evidence.failure import first_failure, headline, what_was_asked
from assay.formats.desktop.evidence.folders import folder_for
from assay.formats.desktop.evidence.proposal_report import attach_proposals
from assay.formats.desktop.evidence.recorder import EvidenceRecorder
from assay.formats.desktop.fixture import DesktopFixture
from assay.formats.desktop.options import ALLOW_COMMANDS
from assay.formats.desktop.outcome import ModelUse, ScenarioOutcome, call_name
from assay.formats.desktop.replay.interpreter import PlanInterpreter
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.replay.proposals import hold_for_review
from assay.formats.desktop.run.runner import ScenarioRunner, is_wrong_answer
from assay.formats.desktop.scenario import Scenario
from assay.formats.desktop.tool_server import ToolFault

_STATUSES = {"PASS": Status.PASS, "FAIL": Status.FAIL}
_NOT_EXCUSED = "no known-failure line excuses a step that was left undone, or a failed clean-up"
_NOT_ACCEPTED = "no known-failure line excuses a scenario that rests on a proposal"


class DesktopPolicy(ExecutionPolicy):
    """Runs a scenario. Waiting for a turn, resetting, opening apps and cleaning up are outside its time limit."""

    def __init__(self, case: TestCase) -> None:
        self._scenario = Scenario.from_data(case.spec.settings["scenario"])
        self._outcome = ScenarioOutcome(self._scenario.id, self._scenario.category, time.time())
        self._held = contextlib.ExitStack()
        self._recorder: EvidenceRecorder | None = None
        self._runner: ScenarioRunner | None = None
        self._interpreter: PlanInterpreter | None = None
        self._model: Model | None = None
        self._allow_commands = False
        self._is_finished = False

    def setup(self, case: TestCase) -> None:
        desktop: DesktopFixture = case.fixtures["desktop"]
        self._held.enter_context(desktop.turn(case.processes))
        # The scenario's programs are gone before another scenario has its turn.
        self._held.callback(case.processes.close)
        self._outcome.started = time.time()
        self._recorder = EvidenceRecorder(folder_for(case), case.request.secrets)
        request = case.request
        path = absolute(case.spec.path, request.root)
        plan = ReplayPlan.load(self._scenario, path, desktop.settings)
        self._model = model_for(request, case.processes, self._recorder.has_met_a_secret)
        try:
            desktop.reset()
            context = ScenarioContext(
                self._scenario, desktop, self._recorder, case.processes, path=path, update=request.update
            )
        except ToolFault as fault:
            case.set_status(Status.BLOCKED, str(fault))
            return
        self._outcome.environment = desktop.description
        self._allow_commands = desktop.settings.allow_commands or bool(request.option(ALLOW_COMMANDS))
        resolver = ModelResolver(context, self._model) if self._model else None
        self._interpreter = PlanInterpreter(context, plan, resolver)
        self._runner = ScenarioRunner(self._interpreter, self._outcome, allow_commands=self._allow_commands)
        self._runner.open_apps()

    def execute(self, case: TestCase) -> Any:
        runner = self._runner
        assert runner
        runner.context.deadline = case.processes.deadline
        runner.run()
        if runner.timed_out:
            case.processes.expired = True

    def judge(self, case: TestCase, outcome: Any) -> Verdict:
        assert self._runner
        assert self._interpreter
        ended = self._runner.finish()
        self._is_finished = True
        accept = case.request.update and (case.target is None or case.target.may_record)
        rests_on_proposals = hold_for_review(
            self._interpreter, ended, case.request.secrets, accept=accept, allow_commands=self._allow_commands
        )
        for name in ended.trusted_models:
            case.warn(f"it rests on lessons that no person has reviewed, since assay.toml trusts the model {name}")
        known = case.target and case.target.known_failures
        if ended.status == "FAIL" and known and known.entry_for(case.spec.name):
            if not is_wrong_answer(ended):
                return Verdict(Status.BLOCKED, f"{ended.reason}\n{_NOT_EXCUSED}")
            if rests_on_proposals:
                return Verdict(Status.BLOCKED, f"{ended.reason}\n{_NOT_ACCEPTED}")
        return Verdict(_STATUSES.get(ended.status, Status.BLOCKED), ended.reason)

    def teardown(self, case: TestCase) -> None:
        with self._held:
            try:
                runner = self._runner
                if runner and not self._is_finished:
                    runner.interruption = runner.interruption or case.reason or "it was stopped"
                    if case.status is Status.TIMEOUT and runner.timed_out:
                        case.reason += runner.interruption.removeprefix("timed out")
                    runner.finish()
            finally:
                self._report(case)

    def _report(self, case: TestCase) -> None:
        outcome = self._outcome
        if runner := self._runner:
            if not self._is_finished:
                runner.conclude()
            for name, count in runner.measurements().items():
                case.add_measurement(name, count)
        else:
            outcome.ended = time.time()
            outcome.reason = outcome.observations = case.reason
        try:
            if runner:
                self._save_plan(case)
        finally:
            self._write_evidence(case)
        # The evidence has rules of its own, and what it does not let pass must not pass here.
        if case.status is Status.PASS and outcome.status != "PASS":
            case.set_status(Status.BLOCKED, outcome.reason)
        if runner:
            self._explain(case, runner)

    def _explain(self, case: TestCase, runner: ScenarioRunner) -> None:
        """Show the failing step as the input, and begin the reason with the line that failures are grouped by."""
        outcome = self._outcome
        failure = first_failure(outcome)
        if failure:
            scene = runner.context.recorder.scenes.get(failure.judged)
            case.set_input(*what_was_asked(failure, scene, self._scenario, outcome))
        if case.status is Status.TIMEOUT:
            if outcome.unanswered_call:
                case.reason += f", waiting for {call_name(*outcome.unanswered_call)}"
        elif outcome.reason and case.reason.startswith(outcome.reason):
            if runner.fault and outcome.reason == runner.interruption:
                case.reason = f"{runner.fault}\n{case.reason}"
            elif failure:
                case.reason = f"{headline(failure, outcome, case.request.secrets.hide)}\n{case.reason}"

    def _write_evidence(self, case: TestCase) -> None:
        outcome = self._outcome
        if outcome.status == "PASS" and case.status is not Status.PASS:
            outcome.status, outcome.reason = "BLOCKED", case.reason
        if self._recorder:
            self._recorder.finish(outcome, case.request.secrets.hide)
            root = case.request.root
            with_pictures = bool(outcome.proposals) and not self._recorder.has_met_a_secret()
            attach_proposals(case.evidence, outcome, self._recorder.folder, root, with_pictures=with_pictures)
            self._recorder.attach(case.evidence, outcome, root)

    def _save_plan(self, case: TestCase) -> None:
        """Keep what the model found out, and say what it cost."""
        assert self._interpreter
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
            for message in self._interpreter.save(case.request.secrets, self._outcome):
                case.warn(message)
