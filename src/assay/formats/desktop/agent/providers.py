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

Ending = Literal["whole", "cut off", "refused"]

RETRIES = 2
_IN_ALL_TRIES = f"in {RETRIES + 1} tries"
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


class PngImage(NamedTuple):
    png: bytes

    @property
    def base64(self) -> str:
        return base64.b64encode(self.png).decode()


Content = Sequence[str | PngImage]


class ModelTool(NamedTuple):
    name: str
    description: str
    schema: Mapping[str, Any]


class Turn(NamedTuple):
    role: Literal["user", "assistant"]
    content: Content
    """Earlier calls and their replies are told as text."""


class ModelRequest(NamedTuple):
    """What is sent to a model, for every provider. It has tools to choose from, or a schema to answer in."""

    system: str
    turns: Sequence[Turn]
    max_tokens: int
    tools: Sequence[ModelTool] = ()
    schema: Mapping[str, Any] | None = None


class ModelReply(NamedTuple):
    text: str
    """The arguments as JSON, if a tool was called."""
    tool: str | None
    ending: Ending
    input_tokens: object
    output_tokens: object
    """As the server gave them, if it did."""


def object_schema(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def send(settings: ModelSettings, question: ModelRequest, hide: Callable[[str], str]) -> ModelReply:
    """One request through the provider's SDK, which does the retries. Raises ModelFault."""
    try:
        sdk = importlib.import_module(settings.protocol)
    except ImportError:
        raise ModelFault(f"this model needs the module {settings.protocol}: {extra_command('llm')}") from None
    ask = _ask_anthropic if settings.protocol == "anthropic" else _ask_openai
    read = _read_anthropic if settings.protocol == "anthropic" else _read_openai
    server = f"the model server at {settings.url}" if settings.url else "the model server"
    try:
        body = ask(_client(sdk, settings, _key(settings)), settings, question)
    except sdk.APITimeoutError:
        raise ModelFault(f"{server} did not answer within {settings.timeout_s:g} s {_IN_ALL_TRIES} (timeout)") from None
    except sdk.APIConnectionError as error:
        cause = excerpt(hide(str(error.__cause__ or error)))
        raise ModelFault(f"{server} is unreachable, or hung up, {_IN_ALL_TRIES}: {cause}") from None
    except sdk.APIStatusError as error:
        raise _status_fault(server, error, hide) from None
    try:
        return read(json.loads(body), question)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        why = f"it is not of the {settings.protocol} API"
        raise ModelFault(f"the reply of {server} is malformed, {why}: {excerpt(hide(body))}") from None


def _status_fault(server: str, error: Any, hide: Callable[[str], str]) -> ModelFault:
    status = error.status_code
    message = f"{server} answered HTTP {status}"
    if status == 429 or status >= 500:
        message += f" {_IN_ALL_TRIES}"
    elif status in _REMEDIES:
        message += f" ({_REMEDIES[status]})"
    message += f": {excerpt(hide(_complaint(error)))}"
    # llama.cpp answers 500 to tools unless it was started with --jinja.
    if status in (400, 422, 501) or (status == 500 and "tool" in error.response.text):
        return RequestRejected(message)
    return ModelFault(message)


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return repr(line if len(line) <= _LONGEST_EXCERPT else f"{line[:_LONGEST_EXCERPT]}...")


@functools.cache
def _client(sdk: ModuleType, settings: ModelSettings, key: str) -> Any:
    options = {"api_key": key, "timeout": settings.timeout_s, "max_retries": RETRIES}
    if settings.protocol == "openai":
        return sdk.OpenAI(base_url=settings.url, **options)
    # This SDK adds /v1 by itself.
    url = settings.url.rstrip("/").removesuffix("/v1") if settings.url else None
    return sdk.Anthropic(base_url=url, **options)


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
    body = error.body
    if isinstance(body, dict):
        body = body.get("error", body)
    if isinstance(body, dict):
        return str(body.get("message", body))
    return str(error.response.text)


def _ask_openai(client: OpenAI, settings: ModelSettings, question: ModelRequest) -> str:
    """Through chat completions, which llama.cpp, Ollama and vLLM also speak."""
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
    choice = body["choices"][0]
    message = choice["message"]
    text = message.get("refusal") or message.get("content") or ""
    tool = None
    if question.tools and message.get("tool_calls"):
        # Later calls were chosen without seeing what the first one did.
        function = message["tool_calls"][0]["function"]
        text = function.get("arguments") or "{}"
        tool = str(function["name"])
    if not isinstance(text, str):
        text = json.dumps(text)
    ending: Ending = "whole"
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        ending = "refused"
    elif choice.get("finish_reason") == "length":
        ending = "cut off"
    usage = body.get("usage") or {}
    return ModelReply(text, tool, ending, usage.get("prompt_tokens"), usage.get("completion_tokens"))


def _openai_content(parts: Content) -> str | list[dict[str, Any]]:
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        # Not every chat template takes a list.
        return "\n\n".join(texts)
    return [_openai_block(part) for part in parts]


def _openai_block(part: str | PngImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{part.base64}"}}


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
    blocks = body["content"]
    call = next((block for block in blocks if block["type"] == "tool_use"), None)
    if call:
        text = json.dumps(call["input"])
        tool = str(call["name"]) if question.tools else None
    else:
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        tool = None
    ending: Ending = "whole"
    if body.get("stop_reason") == "refusal":
        ending = "refused"
    elif body.get("stop_reason") in _CUT_OFF:
        ending = "cut off"
    usage = body.get("usage") or {}
    return ModelReply(text, tool, ending, usage.get("input_tokens"), usage.get("output_tokens"))


def _anthropic_block(part: str | PngImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": part.base64}}
