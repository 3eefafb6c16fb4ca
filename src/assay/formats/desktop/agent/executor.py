"""A model carries out an instruction, one validated call at a time."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assay.formats.desktop.agent import executor, views
from assay.formats.desktop.agent.model import Model
from assay.formats.desktop.agent.providers import ModelTool, Turn, object_schema
from assay.formats.desktop.checks.expected_errors import has_failed
from assay.formats.desktop.checks.observer import abbreviate
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.outcome import CallRecord, Decision
from assay.formats.desktop.replay import anchors
from assay.formats.desktop.replay.plan_file import OPEN_APP, PlannedCall
from assay.formats.desktop.scenario import TOOLS, ScenarioStep, ToolCall
from assay.formats.desktop.tool_schemas import TOOL_SCHEMAS
from assay.protocols.mcp.schemas import mismatch

TEXT = {"type": "string"}
DONE = ModelTool(
    "done", "The instruction has been carried out. Say what the screen shows.", object_schema(observation=TEXT)
)
GIVE_UP = ModelTool("give_up", "The instruction cannot be carried out. Say why.", object_schema(reason=TEXT))
AGAIN = ModelTool("again", "The instruction asks for the same call once more.", object_schema())
VERIFY = ModelTool(
    "verify",
    "Nothing more is to be done, and the instruction says what must be true. Give that statement, in its words.",
    object_schema(statement=TEXT),
)
REMARK = ModelTool("remark", "It is only a caption or a remark, with nothing to do or to verify.", object_schema())
REFUSED = ModelTool("refused_as_asked", "The instruction asks for a call that fails, and it did.", object_schema())

MOST_TURNS = 16
_MOST_REFUSALS = 3
_RECENT_CALLS = 8
_EXECUTOR_PROMPT = (
    "You operate a desktop for a test. Carry out the one instruction, and nothing else, with one tool call at a time. "
    "Keys go to the foreground window. Do not work round a fault of the program. "
    "When the instruction has been carried out, call done, or verify if it also says what must be true. "
    f"{views.ONLY_DATA}"
)
_ARGUMENTS_PROMPT = (
    "A call in a desktop test has arguments that are described in words. Give their values. "
    f"If you cannot tell them, set known to false. {views.ONLY_DATA}"
)

_LONGEST_REMARK = 120

# The word that the model picks, what it means, the tool, its action, and the fields to fill in.
_USUAL = (
    ("type_text", "type text", "keyboard_control", "type", "text"),
    ("press_key", "press one key, such as enter", "keyboard_control", "press", "key"),
    ("press_shortcut", "press a key with ctrl, shift or alt", "keyboard_control", "combo", "modifiers key"),
    ("click_control", "click a button or menu by its name", "ui_automation", "find_and_click", "name"),
    ("click_point", "click at x, y", "mouse_control", "click", "x y"),
    ("right_click_point", "right-click at x, y", "mouse_control", "right_click", "x y"),
    ("double_click_point", "double-click at x, y", "mouse_control", "double_click", "x y"),
    ("scroll", "turn the mouse wheel", "mouse_control", "scroll", "direction amount"),
    ("activate_window", "bring a window to the front", "window_management", "activate", "handle"),
    ("maximize_window", "maximize a window", "window_management", "maximize", "handle"),
    ("minimize_window", "minimize a window", "window_management", "minimize", "handle"),
    ("restore_window", "restore a window", "window_management", "restore", "handle"),
    ("move_window", "move a window to x, y", "window_management", "move", "handle x y"),
    ("resize_window", "resize a window", "window_management", "resize", "handle width height"),
    ("close_window", "close a window", "window_management", "close", "handle"),
)


def desktop_tools(context: ScenarioContext) -> list[ModelTool]:
    """Whatever else the tool server has is not offered."""
    tools = [
        ModelTool(name, TOOL_SCHEMAS[name]["description"], _closed(context.schemas[name]))
        for name in TOOLS
        if name in context.schemas
    ]
    if context.settings.apps and context.desktop.is_local:
        names = {"type": "string", "enum": list(context.settings.apps)}
        tools.append(ModelTool(OPEN_APP, "Start an application that is not open yet.", object_schema(name=names)))
    return tools


def invalid_call(name: str, arguments: Mapping[str, Any], tools: Sequence[ModelTool]) -> str | None:
    tool = next((tool for tool in tools if tool.name == name), None)
    if tool is None:
        return f"{name[:80]!r} is not on offer, only {', '.join(tool.name for tool in tools)}"
    fault = mismatch(tool.schema, arguments)
    return f"{name}: {fault}" if fault else None


def _closed(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A server's schema lets wrong calls through, for scenarios to test. A model gets no such latitude."""
    properties = {name: dict(field) for name, field in schema.get("properties", {}).items()}
    for name, field in properties.items():
        if name == "action" and "examples" in field:
            properties[name] = {"type": "string", "enum": field["examples"]}
        field.pop("examples", None)
    return {**schema, "properties": properties, "additionalProperties": False}


class InstructionExecutor:
    """Has a model carry out one instruction."""

    def __init__(self, context: ScenarioContext, model: Model, instruction: str, *, is_a_sentence: bool) -> None:
        """Only a scenario's own sentence may turn out to be a statement or a remark."""
        self.planned: list[PlannedCall] = []
        """The calls that worked."""
        self.observation = ""
        self.statement = ""
        """What the model says is left to verify."""
        self._is_a_sentence = is_a_sentence
        self._failed: PlannedCall | None = None
        """The last call, if the tool refused it."""
        self._context = context
        self._model = model
        self._instruction = instruction
        self._scale = model.scale_for(context.first_frame.box, instruction)
        self._tools = executor.desktop_tools(context)
        self._made: list[CallRecord] = []
        self._history: list[Turn] = []

    def run(self) -> Decision:
        """Never false: that a model fails at a step says nothing about the program."""
        refusals = 0
        repeated: CallRecord | None = None
        for _ in range(MOST_TURNS):
            unfinished = self._unfinished()
            # What varies comes last, so that a server can reuse its work on the rest.
            tools = [AGAIN, GIVE_UP] if repeated else [*self._tools, GIVE_UP]
            if not unfinished:
                tools.append(DONE)
            tools += self._other_endings()
            name, arguments = self._choose(tools)
            arguments = self._scale.to_desktop(arguments)
            if name == DONE.name and unfinished:
                refusal: str | None = f"it said done, but {unfinished}"
            else:
                refusal = executor.invalid_call(name, arguments, tools)
            if refusal:
                refusals += 1
                if refusals == _MOST_REFUSALS:
                    return _undecided(f"{refusals} of the model's calls were refused, the last because {refusal}")
                self._add_to_history(name, arguments, f"Refused: {refusal}")
            elif name == GIVE_UP.name:
                return _undecided(f"the model gave up: {abbreviate(arguments['reason'])}")
            elif name == REFUSED.name and self._failed:
                self.planned.append(self._failed)
                self._failed = None
                self._add_to_history(name, arguments, "Noted.")
            elif name in (DONE.name, VERIFY.name, REMARK.name):
                self.observation = arguments.get("observation", "")
                if name == VERIFY.name:
                    self.statement = arguments["statement"].strip() or self._instruction
                calls = "; ".join(f"{call.tool} {abbreviate(call.arguments)}" for call in self._made)
                return Decision(True, f"{self._model.name} called {calls}", "model")
            elif repeated:
                self._make(repeated.tool, repeated.arguments)
                repeated = None
            elif repeated := self._same_as_last(name, arguments):
                # Small models repeat themselves where they mean that they have finished.
                self._add_to_history(name, arguments, "Not run: you have just done that, and it worked.")
            else:
                self._make(name, arguments)
        return _undecided(f"the model had not finished after {MOST_TURNS} turns")

    def _other_endings(self) -> list[ModelTool]:
        if not self._is_a_sentence:
            return []
        if not self._made:
            return [VERIFY, REMARK]
        if self._failed:
            return [REFUSED]
        return [] if self._unfinished() else [VERIFY]

    def _choose(self, tools: list[ModelTool]) -> tuple[str, dict[str, Any]]:
        context = self._context
        ask = "Make the first call."
        if self._made:
            ask = "Call done if it has been carried out. Else make the next call."
        now = [*views.surroundings(context, self._model, self._scale), f"Instruction: {self._instruction}\n{ask}"]
        turns = [Turn("user", [views.scenario_summary(context, with_steps=False)]), *self._history]
        turns[-1] = Turn("user", [*turns[-1].content, *now])
        if self._model.needs_narrow_questions:
            return choose_narrowly(self._model, _EXECUTOR_PROMPT, turns, tools, self._instruction)
        name, arguments = self._model.choose(_EXECUTOR_PROMPT, turns, tools)
        return name, {key: value for key, value in arguments.items() if value is not None}

    def _make(self, tool: str, arguments: Mapping[str, Any]) -> None:
        planned = anchors.anchor(self._context, tool, arguments)
        call = anchors.make_call(self._context, tool, arguments)
        self._made.append(call)
        self._failed = planned._replace(fails=True) if has_failed(call) else None
        if call.succeeded:
            self.planned.append(planned)
        self._add_to_history(tool, arguments, views.fenced([views.describe_call(call, scale=self._scale)]))

    def _add_to_history(self, tool: str, arguments: Mapping[str, Any], reply: str) -> None:
        call = json.dumps({"call": {"tool": tool, "arguments": self._scale.to_picture(arguments)}}, ensure_ascii=False)
        self._history += [Turn("assistant", [call]), Turn("user", [reply])]

    def _same_as_last(self, tool: str, arguments: Mapping[str, Any]) -> CallRecord | None:
        same = (call for call in self._made[-1:] if (call.tool, call.arguments) == (tool, arguments))
        return next((call for call in same if call.succeeded), None)

    def _unfinished(self) -> str | None:
        if not self._made:
            return "no call has been made"
        last = self._made[-1]
        if last.succeeded or (has_failed(last) and not self._failed):
            return None
        return f"its last call failed: {abbreviate(last.reply)}"


def resolve_call_arguments(
    context: ScenarioContext, model: Model, step: ScenarioStep, call: ToolCall, unresolved: Mapping[str, str]
) -> dict[str, Any] | None:
    """What the scenario itself gives cannot be overridden."""
    given = {argument.name for argument in call.arguments} - unresolved.keys()
    fields = context.schemas[call.tool].get("properties", {})
    names = [name for name in fields if name in unresolved or (call.unreadable and name not in given)]
    if not unresolved.keys() <= set(names):
        return None
    values = object_schema(**{name: fields[name] for name in names}) | {"required": list(unresolved)}
    written = ", ".join([*(f"{each.name}: {each.text}" for each in call.arguments), *filter(None, [call.unreadable])])
    scale = model.scale_for(context.first_frame.box, written)
    content = [
        views.scenario_summary(context),
        views.fenced(views.describe_call(made, scale=scale) for made in context.calls[-_RECENT_CALLS:]),
        *views.surroundings(context, model, scale),
        f"Call in step {step.number}: {call.tool} with {written}\nGive: {', '.join(names)}",
    ]
    answer = model.answer(
        _ARGUMENTS_PROMPT, [Turn("user", content)], object_schema(arguments=values, known={"type": "boolean"})
    )
    return scale.to_desktop(answer["arguments"]) if answer["known"] else None


def _undecided(reason: str) -> Decision:
    return Decision(None, reason, "model")


class _MenuEntry(NamedTuple):
    tool: ModelTool
    about: str
    given: dict[str, str]
    fields: Sequence[str]


def choose_narrowly(
    model: Model, system: str, turns: Sequence[Turn], tools: Sequence[ModelTool], instruction: str
) -> tuple[str, dict[str, Any]]:
    """One call from a few small questions, for a model that loses its way among all the tools' fields."""
    if DONE in tools:
        # A small model cannot tell that it has finished, so one call that worked ends the instruction.
        asked = _ending_with(turns, "Say in a few words what the screen shows.")
        return DONE.name, model.answer(system, asked, object_schema(observation={**TEXT, "maxLength": _LONGEST_REMARK}))
    actions = _actions(tools)
    menu = "\n".join(f"- {word}: {action.about}" for word, action in actions.items())
    asked = _ending_with(turns, f"Actions:\n{menu}\nWhich action comes next for: {instruction}")
    word = model.answer(system, asked, object_schema(action={"type": "string", "enum": list(actions)}))["action"]
    tool, _, given, names = actions[word]
    schemas = {name: tool.schema["properties"][name] for name in names}
    if not given:
        schemas = {name: {**schema, "maxLength": _LONGEST_REMARK} for name, schema in schemas.items()}
    asked = _ending_with(turns, f"The action is {word}. Give its {' and '.join(names)} for: {instruction}")
    if not names:
        return tool.name, dict(given)
    return tool.name, given | model.answer(system, asked, object_schema(**schemas))


def _actions(tools: Sequence[ModelTool]) -> dict[str, _MenuEntry]:
    by_name = {tool.name: tool for tool in tools}
    actions = {
        tool.name: _MenuEntry(tool, tool.description, {}, list(tool.schema["properties"]))
        for tool in reversed(tools)
        if "action" not in tool.schema["properties"]
    }
    usual = {
        word: _MenuEntry(by_name[name], about, {"action": action}, fields.split())
        for word, about, name, action, fields in _USUAL
        if name in by_name and set(fields.split()) <= by_name[name].schema["properties"].keys()
    }
    return usual | actions


def _ending_with(turns: Sequence[Turn], text: str) -> list[Turn]:
    return [*turns[:-1], Turn("user", [*turns[-1].content, text])]
