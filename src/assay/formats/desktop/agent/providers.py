"""One request to a model, through OpenAI's or Anthropic's SDK. Neither is imported before it is needed."""

from __future__ import annotations

import base64
import functools
import importlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from assay.formats.desktop.settings import ModelSettings
from assay.process.programs import extra_command

if TYPE_CHECKING:
    from anthropic import Anthropic
    from openai import OpenAI

RETRIES = 2
_LONGEST_EXCERPT = 300
# The SDKs insist on a key, and would take their maker's from the environment.
_NO_KEY = "none"
_REMEDIES = {
    401: "check the key, and key_variable",
    403: "check the key, and key_variable",
    404: "check the model's name, and the URL: most OpenAI-compatible ones end in /v1",
}

_ANSWER = "answer"
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "pause_turn")


class ModelFault(Exception):
    """The model gave nothing usable. The message says why."""


class RequestRejected(ModelFault):
    """The server will not take a request of this form, and may take another."""


class Image(NamedTuple):
    png: bytes

    @property
    def base64(self) -> str:
        return base64.b64encode(self.png).decode()


Content = Sequence[str | Image]


class ModelTool(NamedTuple):
    name: str
    description: str
    schema: Mapping[str, Any]


class Turn(NamedTuple):
    role: Literal["user", "assistant"]
    content: Content
    """Earlier calls and their replies are told as text."""


class ModelRequest(NamedTuple):
    """Has either tools to choose from or a schema to answer in."""

    system: str
    turns: Sequence[Turn]
    max_tokens: int
    tools: Sequence[ModelTool] = ()
    schema: Mapping[str, Any] | None = None


class ModelReply(NamedTuple):
    text: str
    """The arguments as JSON, if a tool was called."""
    tool: str | None
    ending: Literal["whole", "cut off", "refused"]
    input_tokens: object
    output_tokens: object
    """As the server gave them, if it did."""


def object_schema(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def send(settings: ModelSettings, question: ModelRequest, hide: Callable[[str], str]) -> ModelReply:
    try:
        sdk = importlib.import_module(settings.protocol)
    except ImportError:
        raise ModelFault(f"this model needs the module {settings.protocol}: {extra_command('llm')}") from None
    is_claude = settings.protocol == "anthropic"
    ask, read = (_ask_anthropic, _read_anthropic) if is_claude else (_ask_openai, _read_openai)
    server = f"the model server at {settings.url}" if settings.url else "the model server"
    tries = f"in {RETRIES + 1} tries"
    try:
        body = ask(_client(sdk, settings, _key(settings)), settings, question)
    except sdk.APITimeoutError:
        raise ModelFault(f"{server} did not answer within {settings.timeout_s:g} s {tries} (timeout)") from None
    except sdk.APIConnectionError as error:
        cause = excerpt(hide(str(error.__cause__ or error)))
        raise ModelFault(f"{server} is unreachable, or hung up, {tries}: {cause}") from None
    except sdk.APIStatusError as error:
        status = error.status_code
        remark = tries if status == 429 or status >= 500 else f"({_REMEDIES[status]})" if status in _REMEDIES else ""
        message = f"{server} answered HTTP {status} {remark}".rstrip() + f": {excerpt(hide(_complaint(error)))}"
        # llama.cpp answers 500 to tools unless it was started with --jinja.
        is_about_the_form = status in (400, 422, 501) or (status == 500 and "tool" in error.response.text)
        raise (RequestRejected if is_about_the_form else ModelFault)(message) from None
    try:
        return read(json.loads(body), question)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        why = f"it is not of the {settings.protocol} API"
        raise ModelFault(f"the reply of {server} is malformed, {why}: {excerpt(hide(body))}") from None


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return repr(line if len(line) <= _LONGEST_EXCERPT else f"{line[:_LONGEST_EXCERPT]}...")


@functools.cache
def _client(sdk: ModuleType, settings: ModelSettings, key: str) -> Any:
    options = {"api_key": key, "timeout": settings.timeout_s, "max_retries": RETRIES}
    if settings.protocol == "openai":
        return sdk.OpenAI(base_url=settings.url, **options)
    # This SDK adds /v1 by itself.
    return sdk.Anthropic(base_url=settings.url and settings.url.rstrip("/").removesuffix("/v1"), **options)


def _key(settings: ModelSettings) -> str:
    if not (variable := settings.variable):
        return _NO_KEY
    if not (key := os.environ.get(variable, "").strip()):
        other = "" if settings.url else ", or give your own server with --model-url"
        raise ModelFault(f"{settings.name} needs a key: set the variable {variable}{other}")
    if not (key.isascii() and key.isprintable()):
        raise ModelFault(f"the key in {variable} has a character that no key has: copy it again")
    return key


def _complaint(error: Any) -> str:
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else None
    return str(body.get("message", body) if isinstance(body, dict) else error.response.text)


def _ask_openai(client: OpenAI, settings: ModelSettings, question: ModelRequest) -> str:
    messages = [{"role": turn.role, "content": _openai_content(turn.content)} for turn in question.turns]
    body: dict[str, Any] = {"messages": [{"role": "system", "content": question.system}, *messages]}
    if settings.is_vendor_hosted:
        # OpenAI's reasoning models refuse both max_tokens and a temperature.
        body["max_completion_tokens"] = question.max_tokens
    else:
        body |= {"max_tokens": question.max_tokens, "temperature": 0}
    if question.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": question.schema}}
    else:
        functions = [{"name": name, "description": text, "parameters": schema} for name, text, schema in question.tools]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        body["tool_choice"] = "required"
    text: str = client.chat.completions.with_raw_response.create(model=settings.name, **body).http_response.text
    return text


def _read_openai(body: Any, question: ModelRequest) -> ModelReply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message, reason = choice["message"], choice.get("finish_reason")
    text, tool = message.get("refusal") or message.get("content") or "", None
    if question.tools and message.get("tool_calls"):
        # Later calls were chosen without seeing what the first one did.
        function = message["tool_calls"][0]["function"]
        text, tool = function.get("arguments") or "{}", str(function["name"])
    is_refused = message.get("refusal") or reason == "content_filter"
    return ModelReply(
        text if isinstance(text, str) else json.dumps(text),
        tool,
        "refused" if is_refused else "cut off" if reason == "length" else "whole",
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
    )


def _openai_content(parts: Content) -> str | list[dict[str, Any]]:
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        # Not every chat template takes a list.
        return "\n\n".join(texts)
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{part.base64}"}}
        for part in parts
    ]


def _ask_anthropic(client: Anthropic, settings: ModelSettings, question: ModelRequest) -> str:
    from anthropic import BadRequestError

    # An answer is a call as well: a tool takes any schema, and structured output only some.
    tools = question.tools or [ModelTool(_ANSWER, "Give your answer by calling this.", question.schema or {})]
    body: dict[str, Any] = {
        "model": settings.name,
        "max_tokens": question.max_tokens,
        "system": question.system,
        "messages": [
            {"role": turn.role, "content": list(map(_anthropic_block, turn.content))} for turn in question.turns
        ],
        "tools": [{"name": name, "description": text, "input_schema": schema} for name, text, schema in tools],
    }
    create = client.messages.with_raw_response.create
    try:
        response = create(**body, tool_choice={"type": "any"})
    except BadRequestError as error:
        # A model that is thinking cannot be forced to call.
        if "tool_choice" not in error.response.text:
            raise
        response = create(**body)
    text: str = response.http_response.text
    return text


def _read_anthropic(body: Any, question: ModelRequest) -> ModelReply:
    blocks, reason, usage = body["content"], body.get("stop_reason"), body.get("usage") or {}
    call = next((block for block in blocks if block["type"] == "tool_use"), None)
    return ModelReply(
        json.dumps(call["input"]) if call else "".join(block["text"] for block in blocks if block["type"] == "text"),
        str(call["name"]) if call and question.tools else None,
        "refused" if reason == "refusal" else "cut off" if reason in _CUT_OFF else "whole",
        usage.get("input_tokens"),
        usage.get("output_tokens"),
    )


def _anthropic_block(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": part.base64}}
