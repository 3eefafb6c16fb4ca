"""Ollama's own chat API. Its OpenAI and Anthropic ones cut a prompt that is too long, and cannot be told not to."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from assay.formats.desktop.agent.providers import Ending, ModelFault, ModelReply, ModelRequest, Turn

_GREETING = "Ollama is running"
# Earlier ones ignore `truncate`.
_OLDEST = (0, 12, 6)
_BUILT_FROM_SOURCE = (0, 0, 0)
_PROBE_S = 10.0


def is_ollama(http: Any, root: str, timeout_s: float) -> bool | None:
    """None if the server cannot be reached. Raises ModelFault for an Ollama that would cut a prompt all the same."""
    import httpx2

    timeout_s = min(timeout_s, _PROBE_S)
    try:
        if http.get(f"{root}/", timeout=timeout_s).text.strip() != _GREETING:
            return False
        said = http.get(f"{root}/api/version", timeout=timeout_s).text
    except httpx2.HTTPError:
        return None
    found = re.search(r'"version":\s*"(\d+)\.(\d+)\.(\d+)', said)
    version = tuple(map(int, found.groups())) if found else ()
    if version < _OLDEST and version != _BUILT_FROM_SOURCE:
        oldest = ".".join(map(str, _OLDEST))
        raise ModelFault(f"this Ollama may cut a long prompt without saying so: use version {oldest} or later")
    return True


def ask(client: Any, root: str, model: str, question: ModelRequest) -> str:
    messages = [message for turn in question.turns for message in _messages(turn)]
    body: dict[str, Any] = {
        "model": model,
        "messages": [{"role": "system", "content": question.system}, *messages],
        "stream": False,
        "truncate": False,
        # Or the prompt's beginning would give way to a long reply.
        "shift": False,
        "options": {"num_predict": question.max_tokens, "temperature": 0},
    }
    if question.schema is not None:
        body["format"] = question.schema
    else:
        functions = [{"name": name, "description": text, "parameters": schema} for name, text, schema in question.tools]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    text: str = client.post(f"{root}/api/chat", body=body, cast_to=str)
    return text


def _messages(turn: Turn) -> Iterator[dict[str, Any]]:
    """A picture has no place within a message, so each ends one, and stays with its caption."""
    texts: list[str] = []
    for part in turn.content:
        if isinstance(part, str):
            texts.append(part)
        else:
            yield {"role": turn.role, "content": "\n\n".join(texts), "images": [part.base64]}
            texts = []
    if texts:
        yield {"role": turn.role, "content": "\n\n".join(texts)}


def read(body: Any, question: ModelRequest) -> ModelReply:
    message = body["message"]
    text, tool = str(message.get("content") or ""), None
    if question.tools and message.get("tool_calls"):
        function = message["tool_calls"][0]["function"]
        text, tool = json.dumps(function.get("arguments") or {}), str(function["name"])
    ending: Ending = "whole" if body.get("done_reason") == "stop" else "cut off"
    return ModelReply(text, tool, ending, body.get("prompt_eval_count"), body.get("eval_count"))
