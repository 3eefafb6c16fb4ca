"""`assay lint`: calls against the tools' schemas, and the sentences that would need a model."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from assay import AssayError, Collection, Problem, Request, Target
from assay.files.terminal import plural
from assay.formats.desktop.checks.expected_errors import read_expectation
from assay.formats.desktop.parse.phrases import read_action, read_check
from assay.formats.desktop.replay.plan import ReplayPlan, sentence_of
from assay.formats.desktop.replay.plan_file import Topic
from assay.formats.desktop.replay.playback import topic_of_action
from assay.formats.desktop.replay.validity import replay_refusal
from assay.formats.desktop.run.arguments import lint_call
from assay.formats.desktop.scenario import (
    Fence,
    Part,
    Scenario,
    ScenarioStep,
    Sentence,
    ToolCall,
    Verification,
    shorten,
)
from assay.formats.desktop.settings import DesktopSettings, settings_of
from assay.formats.desktop.tool_schemas import TOOL_SCHEMAS
from assay.formats.desktop.tool_server import START_S, ToolFault, ToolServer, launch_for
from assay.formats.desktop.x11.private_desktop import PrivateDesktop
from assay.process.fork_server import ForkServer
from assay.process.isolated import call_isolated
from assay.process.processes import Processes

_Servers = dict[str, Mapping[str, Any]]
"""Each server's schemas, by the words that a message about it ends with."""

_ASKED: WeakKeyDictionary[Collection, _Servers] = WeakKeyDictionary()


def lint_scenario(scenario: Scenario, path: str, context: Collection) -> Iterator[Problem]:
    """The errors. Warnings go to `context`."""
    if context not in _ASKED:
        yield from _ask_servers(context)
    for step in scenario.steps:
        for call, complaint, is_meant in _complaints(step, _ASKED[context]):
            problem = Problem(f"step {step.number}: {complaint}", path, call.line)
            if is_meant:
                context.warn(problem)
            else:
                yield problem
    settings = settings_of(context.request)
    yield from _lint_prose(scenario, path, settings, context)
    target_app = settings.unknown_target(scenario.target_app)
    if target_app and "" in _ASKED[context]:
        message = f"nothing is started for the Target App {target_app!r}"
        context.warn(Problem(message, path, help="add it to [desktop.apps] in assay.toml, or write None"))
    if not settings.allow_commands:
        for fence in (part for step in scenario.steps for part in step.parts if isinstance(part, Fence)):
            context.warn(Problem("a code fence runs only in a shell, and with --allow-commands", path, fence.line))


def _lint_prose(scenario: Scenario, path: str, settings: DesktopSettings, context: Collection) -> Iterator[Problem]:
    try:
        plan = ReplayPlan.load(scenario, path, settings)
    except AssayError as error:
        yield error.problem
        return
    if count := len(plan.proposals):
        message = f"its plan holds {plural(count, 'proposal')} that nobody has accepted"
        context.warn(Problem(message, path, help="see `assay desktop review`"))
    for topic, sentence, step in _beyond_the_phrasebook(scenario, settings):
        subject = f"step {step.number}" if step else f"a {topic}"
        if step and topic == "action":
            topic = topic_of_action(plan, sentence, step)
        recorded = plan.recorded_for(topic, sentence, step)
        if recorded is None:
            context.warn(Problem(f"{subject} would need a model: {shorten(sentence.text)}", path, sentence.line))
        elif refusal := replay_refusal(recorded, topic, settings):
            remedy = f"correct that lesson in {os.path.basename(plan.path)}, or delete it and record it again"
            yield Problem(f"{subject}: {refusal}", path, sentence.line, help=remedy)


def _ask_servers(context: Collection) -> Iterator[Problem]:
    servers = _ASKED[context] = {}
    for target in map(context.request.target, context.request.target_names):
        if target and target.problem:
            yield target.problem
        elif target and target.settings.get("desktop_tools"):
            try:
                servers[f" (on {target.name})"] = _live_schemas(target, context.request)
            except AssayError as error:
                yield error.problem
        else:
            servers[""] = {tool: about["inputSchema"] for tool, about in TOOL_SCHEMAS.items()}


def _live_schemas(target: Target, request: Request) -> dict[str, Any]:
    """Each tool's inputSchema, from a target's server, which is started in a worker. Raises AssayError."""
    job = partial(_list_tools, target, settings_of(request))
    with ForkServer(None) as fork_server:
        ((schemas, failure, _),) = call_isolated(fork_server, [job], 1, 3 * START_S)
    if not isinstance(schemas, dict):
        raise AssayError(f"cannot list the tools of target {target.name}: {failure or schemas}")
    return schemas


def _list_tools(target: Target, settings: DesktopSettings, processes: Processes) -> dict[str, Any] | str:
    """The schemas, or why there are none."""
    env = {**os.environ, **target.env}
    with contextlib.ExitStack() as stack:
        try:
            if target.settings.get("desktop_private"):
                desktop = PrivateDesktop(processes, env, settings)
                stack.callback(desktop.stop)
                desktop.start()
                env = desktop.env
            server = ToolServer(launch_for(target, settings.root, env), processes)
            stack.callback(server.stop)
            server.connect()
        except (ToolFault, AssayError) as fault:
            return str(fault)
        return server.schemas


def _complaints(step: ScenarioStep, servers: _Servers) -> Iterator[tuple[ToolCall, str, bool]]:
    """What the servers have against each call, and whether it is expected to fail, and so may be wrong on purpose."""
    call: ToolCall | None = None
    may_fail: dict[ToolCall, bool] = {}
    for part in step.parts:
        if isinstance(part, ToolCall):
            call = part
            may_fail[call] = False
        elif call and isinstance(part, Verification) and _expects_error(part):
            may_fail[call] = True
    for call, is_meant in may_fail.items():
        for where, schemas in servers.items():
            for complaint in lint_call(call, schemas):
                yield call, complaint + where, is_meant and call.tool in schemas


def _expects_error(check: Verification) -> bool:
    return check.label == "expected error" or any(read_expectation([each.text]) for each in check.sentences)


def _beyond_the_phrasebook(
    scenario: Scenario, settings: DesktopSettings
) -> Iterator[tuple[Topic, Sentence, ScenarioStep | None]]:
    for sentence in scenario.preconditions:
        if read_check(sentence.text, settings) is None:
            yield "precondition", sentence, None
    for step in scenario.steps:
        for part in step.body:
            for topic, sentence in _unread(part, settings):
                yield topic, sentence, step
    for sentence in scenario.criteria:
        if read_check(sentence.text, settings) is None:
            yield "criterion", sentence, None


def _unread(part: Part, settings: DesktopSettings) -> Iterator[tuple[Topic, Sentence]]:
    if isinstance(part, Sentence):
        if not (read_action(part.text, settings) or read_check(part.text, settings)):
            yield "action", part
    elif isinstance(part, Verification):
        for sentence in part.sentences:
            if not (_is_about_the_reply(part, sentence) or read_check(sentence.text, settings)):
                yield "verification", sentence
    elif isinstance(part, ToolCall) and part.unreadable:
        yield "arguments", sentence_of(part)


def _is_about_the_reply(check: Verification, sentence: Sentence) -> bool:
    branches = read_expectation([sentence.text], is_error=check.label == "expected error")
    return branches is not None and all(branch.kind not in ("other", "meaning") for branch in branches)
