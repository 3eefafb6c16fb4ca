"""A language model as one scenario uses it: within a budget, and with every reply checked."""

from __future__ import annotations

import json
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from assay import Request, Secrets
from assay.formats.desktop.agent import scaling
from assay.formats.desktop.agent.apis.connection import RETRIES
from assay.formats.desktop.agent.apis.sending import send
from assay.formats.desktop.agent.apis.strict_schemas import without_unset
from assay.formats.desktop.agent.providers import (
    ModelFault,
    ModelReply,
    ModelRequest,
    ModelTool,
    PngImage,
    RequestRejected,
    Turn,
    excerpt,
    object_schema,
)
from assay.formats.desktop.frames import Box
from assay.formats.desktop.settings import ModelSettings, model_settings_of
from assay.process.processes import Processes
from assay.protocols.mcp.schemas import mismatch

_PAUSES_BETWEEN_RETRIES_S = 120
_CHARACTERS_PER_TOKEN = 4
_FENCED = re.compile(r"\s*```(?:json)?\n(.*)```\s*", re.DOTALL)

_calls_tools_natively: dict[ModelSettings, bool] = {}


@dataclass(slots=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


class Model:
    """A language model, with one scenario's budget of calls and tokens."""

    def __init__(
        self,
        settings: ModelSettings,
        processes: Processes,
        secrets: Secrets,
        has_met_a_secret: Callable[[], bool] = bool,
    ) -> None:
        self.name = settings.name
        self.has_vision = settings.is_vendor_hosted if settings.vision is None else settings.vision
        self.needs_narrow_questions = settings.tool_calls == "narrow"
        self.usage = Usage()
        self._settings = settings
        self._processes = processes
        self._hide = secrets.hide
        self._has_met_a_secret = has_met_a_secret
        is_claude = settings.protocol == "anthropic" or "claude" in settings.name.casefold()
        self._picture_limits = scaling.CLAUDE_LIMITS if is_claude else scaling.OPENAI_LIMITS

    @property
    def may_be_shown_the_screen(self) -> bool:
        return self.has_vision and not self._has_met_a_secret()

    def scale_for(self, desktop: Box, instruction: str) -> scaling.PictureScale:
        """The coordinates in which the model is to carry out an instruction."""
        if not self.may_be_shown_the_screen:
            return scaling.unscaled()
        return scaling.PictureScale(desktop, self._picture_limits.fit(desktop.width, desktop.height), instruction)

    def answer(self, system: str, turns: Sequence[Turn], schema: Mapping[str, Any]) -> dict[str, Any]:
        """A JSON object that fits the schema."""
        answer: dict[str, Any] = without_unset(self._read(self._ask(system, turns, schema=schema)), schema)
        if fault := mismatch(schema, answer):
            place, _, cause = fault.partition(": ")
            raise self._malformed(f"it does not fit the schema {place}", cause)
        return answer

    def choose(self, system: str, turns: Sequence[Turn], tools: Sequence[ModelTool]) -> tuple[str, dict[str, Any]]:
        """One call. The caller must validate its name and its arguments."""
        settings = self._settings
        if _calls_tools_natively.get(settings, settings.tool_calls == "auto"):
            try:
                reply = self._ask(system, turns, tools=tools)
            except RequestRejected:
                pass
            else:
                if reply.tool is not None or reply.ending == "refused":
                    arguments = self._read(reply)
                    _calls_tools_natively[settings] = True
                    return _call_of(reply.tool or "", arguments, tools)
        reply = self._ask(f"{system}\n\n{_describe(tools)}", turns, schema=_one_call_of(tools))
        call = self._read(reply).get("call")
        if not (isinstance(call, dict) and type(call.get("tool")) is str and type(call.get("arguments")) is dict):
            raise self._malformed("it is not a tool call", reply.text)
        _calls_tools_natively.setdefault(settings, False)
        return _call_of(call["tool"], call["arguments"], tools)

    def _ask(
        self,
        system: str,
        turns: Sequence[Turn],
        tools: Sequence[ModelTool] = (),
        schema: Mapping[str, Any] | None = None,
    ) -> ModelReply:
        settings, usage = self._settings, self.usage
        if usage.calls >= settings.max_calls:
            raise ModelFault(f"the scenario's budget of {settings.max_calls} model calls is spent (max_calls)")
        if usage.input_tokens + usage.output_tokens >= settings.max_tokens:
            raise ModelFault(f"the scenario's budget of {settings.max_tokens} tokens is spent (max_tokens)")
        question = ModelRequest(
            self._hide(system), list(map(self._fit, turns)), settings.max_reply_tokens, tools, schema
        )
        usage.calls += 1
        began = time.monotonic()
        try:
            reply = self._await(question)
        finally:
            usage.seconds += time.monotonic() - began
        texts = [system, *(part for turn in question.turns for part in turn.content if isinstance(part, str))]
        usage.input_tokens += _tokens(reply.input_tokens, texts)
        usage.output_tokens += _tokens(reply.output_tokens, [reply.text])
        return reply

    def _fit(self, turn: Turn) -> Turn:
        parts = [turn.content] if isinstance(turn.content, str) else turn.content
        fitted: list[str | PngImage] = []
        for part in parts:
            if isinstance(part, PngImage):
                fitted += self._fit_picture(part)
            elif part:
                fitted.append(self._hide(part))
        return Turn(turn.role, fitted)

    def _fit_picture(self, picture: PngImage) -> list[str | PngImage]:
        # Dropping the picture would have the model judge what it never saw.
        if not self.has_vision:
            raise ModelFault(f"{self.name} is not known to see pictures: set vision = true if it does")
        if self._has_met_a_secret():
            raise ModelFault(f"{self.name} is shown no picture, since the screen may show a secret")
        return scaling.shrunk(picture, self._picture_limits)

    def _await(self, question: ModelRequest) -> ModelReply:
        """In a thread, so that the worker goes on serving its processes and heeds Ctrl-C."""
        future: Future[ModelReply] = Future()

        def work() -> None:
            try:
                future.set_result(send(self._settings, question, self._hide))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        # The SDKs' timeout is for each read, so it never ends a reply that trickles.
        limit_s = self._settings.timeout_s * (RETRIES + 1) + _PAUSES_BETWEEN_RETRIES_S
        if not self._processes.wait(future.done, limit_s):
            raise ModelFault(f"the model server did not finish its reply within {limit_s:g} s")
        return future.result()

    def _read(self, reply: ModelReply) -> dict[str, Any]:
        if reply.ending == "refused":
            raise ModelFault(f"the model refused to answer: {excerpt(self._hide(reply.text))}")
        if reply.ending == "cut off":
            limit = f"max_reply_tokens is {self._settings.max_reply_tokens}"
            raise ModelFault(f"the model's reply was cut off ({limit}; the server's context may be full)")
        fenced = _FENCED.fullmatch(reply.text)
        try:
            value = json.loads(fenced[1] if fenced else reply.text, object_pairs_hook=_unique, parse_constant=int)
        except (ValueError, RecursionError):
            raise self._malformed("it is not valid JSON", reply.text) from None
        if not isinstance(value, dict):
            raise self._malformed("it is not a JSON object", reply.text)
        return value

    def _malformed(self, why: str, text: str) -> ModelFault:
        return ModelFault(f"the model's reply is malformed, {why}: {excerpt(self._hide(text))}")


def model_for(request: Request, processes: Processes, has_met_a_secret: Callable[[], bool]) -> Model | None:
    """The model that the request configures, if any."""
    settings = model_settings_of(request)
    return Model(settings, processes, request.secrets, has_met_a_secret) if settings.name else None


def _call_of(name: str, arguments: dict[str, Any], tools: Sequence[ModelTool]) -> tuple[str, dict[str, Any]]:
    schema = next((tool.schema for tool in tools if tool.name == name), None)
    return name, without_unset(arguments, schema)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reply that says both no and yes must not count as the later one."""
    value = dict(pairs)
    if any(value[key] != item for key, item in pairs):
        raise ValueError("a key has two values")
    return value


def _tokens(reported: object, texts: Sequence[str]) -> int:
    """A count of tokens, estimated where the server reports none, so that the budget still ends."""
    if type(reported) is int and reported > 0:
        return reported
    return sum(map(len, texts)) // _CHARACTERS_PER_TOKEN


def _describe(tools: Sequence[ModelTool]) -> str:
    """Servers enforce a schema without showing it to the model."""
    lines = []
    for tool in tools:
        lines.append(f"{tool.name}: {tool.description}")
        lines += [_describe_field(name, field) for name, field in tool.schema.get("properties", {}).items()]
    return "\n".join(["Tools:", *lines, 'Reply with one call, as JSON: {"call": {"tool": NAME, "arguments": {...}}}'])


def _describe_field(name: str, field: Mapping[str, Any]) -> str:
    """As words, which take far fewer tokens than JSON. The schema sees to the types."""
    choices = ", ".join(map(str, field.get("enum", ())))
    return f"- {name}: " + (" ".join(filter(None, [choices, field.get("description")])) or str(field.get("type", "")))


def _one_call_of(tools: Sequence[ModelTool]) -> dict[str, Any]:
    # Nested, since both APIs refuse anyOf at the top of a schema.
    calls = [object_schema(tool={"type": "string", "enum": [tool.name]}, arguments=tool.schema) for tool in tools]
    return object_schema(call={"anyOf": calls})
