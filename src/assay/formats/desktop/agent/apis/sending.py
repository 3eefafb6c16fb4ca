"""One request to a model, through OpenAI's or Anthropic's SDK. Neither is imported before it is needed."""

from __future__ import annotations

import functools
import importlib
import json
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

from assay.formats.desktop.agent.apis import anthropic_messages, ollama_chat, openai_chat
from assay.formats.desktop.agent.apis.connection import (
    RETRIES,
    http_client,
    key_for,
    sdk_client,
    server_root,
    server_url,
)
from assay.formats.desktop.agent.providers import (
    Dialect,
    ModelFault,
    ModelReply,
    ModelRequest,
    RequestRejected,
    excerpt,
)
from assay.formats.desktop.settings import ModelSettings
from assay.process.programs import extra_command

_IN_ALL_TRIES = f"in {RETRIES + 1} tries"
_REMEDIES = {
    401: "check the key, and key_variable",
    403: "check the key, and key_variable",
    404: "check the model's name, and the URL: most OpenAI-compatible ones end in /v1",
}
# Gateways put the maker before the name, as in openai/o3. gpt-oss runs on other servers, with their parameters.
_OPENAI_MODEL = re.compile(r"(?:.*[/:.])?(?:o[1-9]|gpt-(?:4[o.]|[5-9]))", re.IGNORECASE)


def send(settings: ModelSettings, question: ModelRequest, hide: Callable[[str], str]) -> ModelReply:
    """One request through the provider's SDK, which does the retries. Raises ModelFault."""
    try:
        sdk = importlib.import_module(settings.protocol)
    except ImportError:
        raise ModelFault(f"this model needs the module {settings.protocol}: {extra_command('llm')}") from None
    server = f"the model server at {settings.url}" if settings.url else "the model server"
    try:
        body, read = _ask(sdk, settings, question)
    except sdk.APITimeoutError:
        raise ModelFault(f"{server} did not answer within {settings.timeout_s:g} s {_IN_ALL_TRIES} (timeout)") from None
    except sdk.APIConnectionError as error:
        cause = excerpt(hide(str(error.__cause__ or error)))
        raise ModelFault(f"{server} is unreachable, or hung up, {_IN_ALL_TRIES}: {cause}") from None
    except sdk.APIStatusError as error:
        raise _status_fault(server, error, _dialect_of(settings), hide) from None
    try:
        return read(json.loads(body), question)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        why = f"it is not of the {settings.protocol} API"
        raise ModelFault(f"the reply of {server} is malformed, {why}: {excerpt(hide(body))}") from None


@functools.cache
def _dialect_of(settings: ModelSettings) -> Dialect:
    is_at_its_maker = settings.is_vendor_hosted and server_url(settings) == settings.url
    if is_at_its_maker:
        return Dialect(is_openai=settings.protocol == "openai", is_on_ollama=False)
    return Dialect(is_openai=bool(_OPENAI_MODEL.match(settings.name)))


def _ask(
    sdk: ModuleType, settings: ModelSettings, question: ModelRequest
) -> tuple[str, Callable[[Any, ModelRequest], ModelReply]]:
    """The reply's body, and the function that reads it."""
    key, dialect = key_for(settings), _dialect_of(settings)
    client = sdk_client(sdk, settings, key)
    root = server_root(server_url(settings) or "")
    if dialect.is_on_ollama is None:
        dialect.is_on_ollama = ollama_chat.is_ollama(http_client(sdk, settings, key), root, settings.timeout_s)
    if dialect.is_on_ollama:
        return ollama_chat.ask(client, root, settings.name, question), ollama_chat.read
    api = anthropic_messages if settings.protocol == "anthropic" else openai_chat
    while True:
        try:
            return api.ask(client, settings.name, dialect, question), api.read
        except sdk.BadRequestError as error:
            if not _learn_from(_complaint(error), dialect, settings):
                raise


def _learn_from(complaint: str, dialect: Dialect, settings: ModelSettings) -> bool:
    """Change the dialect as a refusal suggests. False if it suggests nothing new."""
    if dialect.can_be_forced and "tool_choice" in complaint:
        dialect.can_be_forced = False
        return True
    # A reasoning model may be deployed under any name.
    is_of_reasoning = re.search(r"(?i)unsupported.*(max_completion_tokens|temperature)", complaint)
    if settings.protocol == "openai" and not dialect.is_openai and is_of_reasoning:
        dialect.is_openai = True
        return True
    return False


def _status_fault(server: str, error: Any, dialect: Dialect, hide: Callable[[str], str]) -> ModelFault:
    status = error.status_code
    message = f"{server} answered HTTP {status}"
    if status == 429 or status >= 500:
        message += f" {_IN_ALL_TRIES}"
    elif status in _REMEDIES:
        message += f" ({_REMEDIES[status]})"
    elif 300 <= status < 400:
        message += " (no redirect is followed: give the URL that it leads to, if you trust that)"
    if dialect.is_on_ollama and "context" in error.response.text:
        message += " (the prompt does not fit: start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 16384)"
    message += f": {excerpt(hide(_complaint(error)))}"
    # llama.cpp answers 500 to tools unless it was started with --jinja.
    if status in (400, 422, 501) or (status == 500 and "tool" in error.response.text):
        return RequestRejected(message)
    return ModelFault(message)


def _complaint(error: Any) -> str:
    body = error.body
    if isinstance(body, dict):
        body = body.get("error", body)
    if isinstance(body, dict):
        return str(body.get("message", body))
    return str(error.response.text)
