"""Anthropic's messages."""

from __future__ import annotations

import json
from typing import Any

from assay.formats.desktop.agent.providers import Dialect, Ending, ModelReply, ModelRequest, ModelTool, PngImage

_ANSWER = "answer"
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "pause_turn")


def ask(client: Any, model: str, dialect: Dialect, question: ModelRequest) -> str:
    # An answer is a call as well: a tool takes any schema, and structured output only some.
    tools = question.tools or [ModelTool(_ANSWER, "Give your answer by calling this.", question.schema or {})]
    body: dict[str, Any] = {
        "model": model,
        "max_tokens": question.max_tokens,
        "system": question.system,
        "messages": [{"role": turn.role, "content": list(map(_block, turn.content))} for turn in question.turns],
        "tools": [{"name": name, "description": text, "input_schema": schema} for name, text, schema in tools],
    }
    if dialect.can_be_forced:
        body["tool_choice"] = {"type": "any"}
    else:
        body["system"] += "\n\nReply only by calling a tool."
    text: str = client.messages.with_raw_response.create(**body).http_response.text
    return text


def read(body: Any, question: ModelRequest) -> ModelReply:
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


def _block(part: str | PngImage) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": part.base64}}
