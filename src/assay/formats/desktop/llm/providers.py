"""One question to a server through its official SDK, which does the retries."""

from __future__ import annotations

import functools
import importlib
import json
import os
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from assay.formats.desktop.llm import anthropic_api, openai_api
from assay.formats.desktop.llm.messages import ModelFault, Question, Rejected, Reply
from assay.process.programs import extra_command

if TYPE_CHECKING:
    from assay.formats.desktop.llm.settings import ModelSettings

RETRIES = 2
_LONGEST_EXCERPT = 300
# The SDKs insist on a key, and would take their maker's from the environment.
_NO_KEY = "none"
_REMEDIES = {
    401: "check the key, and key_variable",
    403: "check the key, and key_variable",
    404: "check the model's name, and the URL: most OpenAI-compatible ones end in /v1",
}


def send(settings: ModelSettings, question: Question, hide: Callable[[str], str]) -> Reply:
    try:
        sdk = importlib.import_module(settings.protocol)
    except ImportError:
        raise ModelFault(f"this model needs the module {settings.protocol}: {extra_command('llm')}") from None
    is_claude = settings.protocol == "anthropic"
    ask, read = (anthropic_api.ask, anthropic_api.read) if is_claude else (openai_api.ask, openai_api.read)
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
        raise (Rejected if is_about_the_form else ModelFault)(message) from None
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
