"""What is sent to a model and what comes back, whichever provider serves it. `apis/` has each one's wire format."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Ending = Literal["whole", "cut off", "refused"]

_LONGEST_EXCERPT = 300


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


@dataclass(slots=True)
class Dialect:
    """What a model wants of a request. A worker keeps what it learns, so that no form is refused twice."""

    is_openai: bool = False
    """One of OpenAI's own models: it gets strict schemas, and the parameters that the reasoning ones insist on."""
    can_be_forced: bool = True
    """Whether it takes a `tool_choice` that demands a call."""
    is_on_ollama: bool | None = None
    """None until the server has been asked."""


def object_schema(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return repr(line if len(line) <= _LONGEST_EXCERPT else f"{line[:_LONGEST_EXCERPT]}...")
