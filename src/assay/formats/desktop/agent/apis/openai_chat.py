"""OpenAI's chat completions, which llama.cpp and vLLM also speak."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from assay.formats.desktop.agent.apis.strict_schemas import NotStrict, strict_schema
from assay.formats.desktop.agent.providers import (
    Content,
    Dialect,
    Ending,
    ModelFault,
    ModelReply,
    ModelRequest,
    PngImage,
)


def ask(client: Any, model: str, dialect: Dialect, question: ModelRequest) -> str:
    messages = [{"role": turn.role, "content": _content(turn.content)} for turn in question.turns]
    body: dict[str, Any] = {"messages": [{"role": "system", "content": question.system}, *messages]}
    if dialect.is_openai:
        # Reasoning models refuse both max_tokens and a temperature.
        body["max_completion_tokens"] = question.max_tokens
    else:
        body |= {"max_tokens": question.max_tokens, "temperature": 0}
    if question.schema is not None:
        answer = {"name": "answer", **_schema_field("schema", question.schema, dialect)}
        body["response_format"] = {"type": "json_schema", "json_schema": answer}
    else:
        functions = [
            {"name": name, "description": text, **_schema_field("parameters", schema, dialect)}
            for name, text, schema in question.tools
        ]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        if dialect.can_be_forced:
            body["tool_choice"] = "required"
    text: str = client.chat.completions.with_raw_response.create(model=model, **body).http_response.text
    return text


def _schema_field(key: str, schema: Mapping[str, Any], dialect: Dialect) -> dict[str, Any]:
    """Other servers enforce any schema, and their small models would have to spell out every unused field."""
    if not dialect.is_openai:
        return {key: schema}
    try:
        return {key: strict_schema(schema), "strict": True}
    except NotStrict:
        return {key: schema, "strict": False}


def read(body: Any, question: ModelRequest) -> ModelReply:
    if body.get("system_fingerprint") == "fp_ollama":
        remedy = "give Ollama's own URL, or have the gateway pass on /, /api/version and /api/chat too"
        raise ModelFault(f"the reply is from Ollama's /v1, which cuts a long prompt without saying so: {remedy}")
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


def _content(parts: Content) -> str | list[dict[str, Any]]:
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        # Not every chat template takes a list.
        return "\n\n".join(texts)
    return [_block(part) for part in parts]


def _block(part: str | PngImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{part.base64}", "detail": "high"}}
