"""A second replay of a scenario, which tells its reviewer which of the proposed checks prove little."""

from __future__ import annotations

import dataclasses
import tempfile
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from assay.formats.desktop.checks.decide import decide_check
from assay.formats.desktop.checks.observer import may_change_desktop
from assay.formats.desktop.context import OutOfTime, ScenarioContext
from assay.formats.desktop.evidence.recorder import EvidenceRecorder
from assay.formats.desktop.outcome import CallRecord, Decision, ScenarioOutcome
from assay.formats.desktop.parse.phrases import PhraseCheck, read_check
from assay.formats.desktop.replay.interpreter import PlanInterpreter
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.replay.plan_file import PlanKey
from assay.formats.desktop.run.runner import ScenarioRunner
from assay.formats.desktop.tool_server import ToolFault

# A good check is false in the trial, and would use up all of a longer wait.
_LONGEST_WAIT_S = 2.0

_LessonCheck = tuple[PlanKey, str]


class Marks(NamedTuple):
    summary: str
    """What the trial left out, or why there was none."""
    held_before: frozenset[_LessonCheck] = frozenset()
    held_without_last_action: frozenset[_LessonCheck] = frozenset()


class _TrialContext(ScenarioContext):
    """A ScenarioContext that leaves out the last of the actions in `taken`."""

    taken: tuple[CallRecord, ...] = ()
    has_left_out = False

    def call(self, tool: str, arguments: Mapping[str, Any]) -> CallRecord:
        if self.has_left_out or not self._is_last_action(tool, arguments):
            return super().call(tool, arguments)
        self.has_left_out = True
        # A look takes its place, so that the step still has pictures to compare.
        return super().call("screenshot_control", {"action": "list_monitors"})

    def _is_last_action(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        if not self.taken or self.step != self.taken[-1].step:
            return False
        coming = CallRecord(self.step, tool, dict(arguments), {"success": True}, 0)
        so_far = [call for call in self.calls if call.step == self.step and _is_action(call)]
        in_all = [call for call in self.taken if call.step == self.step]
        return coming.name == self.taken[-1].name and len(so_far) + 1 == len(in_all)


class _TrialInterpreter(PlanInterpreter):
    """A PlanInterpreter that notes the checks which hold after the action that was left out."""

    def __init__(self, context: _TrialContext, plan: ReplayPlan) -> None:
        super().__init__(context, plan)
        self.held: set[_LessonCheck] = set()
        self._trial = context

    def decide_planned(self, key: PlanKey, text: str, check: PhraseCheck, *, poll: bool = True) -> Decision:
        decision = super().decide_planned(key, text, check, poll=poll)
        if decision.holds and self._trial.has_left_out:
            self.held.add((key, text))
        return decision


def run_trial(live: ScenarioContext, plan: ReplayPlan, outcome: ScenarioOutcome, *, allow_commands: bool) -> Marks:
    """For a scenario that has ended, and would pass. It resets the desktop."""
    checks = _proposed_checks(plan, live)
    if not checks:
        return Marks("no trial was needed, since no proposed check looks at what the steps did to the desktop")
    if not live.desktop.is_private:
        return Marks("there was no trial, since only a private desktop can be reset")
    steps = [step for step in outcome.steps if not step.cleanup]
    actions = tuple(call for step in steps for call in step.calls if _is_action(call))
    processes = live.processes
    with tempfile.TemporaryDirectory(prefix="assay-trial-") as folder:
        recorder = EvidenceRecorder(folder, live.recorder.secrets)
        unreported = ScenarioOutcome(outcome.scenario_id, outcome.category, time.time())
        try:
            processes.close()
            live.desktop.reset()
            context = _TrialContext(live.scenario, live.desktop, recorder, processes, path=live.path)
            context.taken = actions
            context.new_baselines.pending.update(live.new_baselines.pending)
            context.settings = dataclasses.replace(live.settings, wait_s=min(live.settings.wait_s, _LONGEST_WAIT_S))
            interpreter = _TrialInterpreter(context, plan.as_if_saved())
            runner = ScenarioRunner(interpreter, unreported, allow_commands=allow_commands)
            held_before = _replay(runner, checks, has_actions=bool(actions))
        except (ToolFault, OutOfTime) as fault:
            return Marks(f"the trial was stopped: {str(fault) or 'it timed out'}")
        finally:
            recorder.finish(unreported, str)
    held = frozenset(interpreter.held & checks.keys())
    return Marks(_summary(runner, context), held_before, held)


def _replay(
    runner: ScenarioRunner, checks: Mapping[_LessonCheck, PhraseCheck], *, has_actions: bool
) -> frozenset[_LessonCheck]:
    """Gives the checks that held before the first step."""
    context = runner.context
    runner.open_apps()
    context.deadline = time.monotonic() + context.scenario.timeout_s
    runner.begin()
    held_before = set()
    for name, check in checks.items():
        if runner.can_continue and decide_check(check._replace(after_step=None), context, poll=False).holds:
            held_before.add(name)
    context.deadline = time.monotonic() + context.scenario.timeout_s
    for step in runner.main_steps:
        if has_actions and runner.can_continue:
            runner.run_step(step)
    runner.finish()
    return frozenset(held_before)


def _summary(runner: ScenarioRunner, context: _TrialContext) -> str:
    if runner.interruption:
        return f"the trial is incomplete: it {runner.interruption}"
    if not context.taken:
        return "the trial found no action to leave out"
    if not context.has_left_out:
        return "the trial did not get as far as the last action, so the plan may not replay"
    return f"the trial left out {context.taken[-1].name} in step {context.taken[-1].step}"


def _proposed_checks(plan: ReplayPlan, context: ScenarioContext) -> dict[_LessonCheck, PhraseCheck]:
    """Those that should depend on the steps. One about a call's reply does so anyway."""
    checks = {}
    for key, entry in plan.proposals.items():
        for text in entry.recorded.checks:
            check = read_check(text, context.settings)
            if check and not check.is_about_calls and key.topic not in ("precondition", "condition"):
                checks[key, text] = check
    return checks


def _is_action(call: CallRecord) -> bool:
    return call.succeeded and may_change_desktop(call)
