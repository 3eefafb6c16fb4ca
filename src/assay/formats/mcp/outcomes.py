"""What a step got, seen in the ways that a test can ask about it."""

import re
from collections.abc import Sequence
from typing import Any

from assay import AssayError, Difference
from assay.compare.excerpts import excerpt
from assay.files.json_text import dump_json, parse_json

_PATH_STEP = re.compile(r'\.([^.\[]+)|\[(-?\d+)\]|\["([^"]*)"\]')


class Unmet(Exception):
    """The server did not do what the test says."""

    def __init__(self, message: str, differences: Sequence[Difference] = ()) -> None:
        super().__init__(message)
        self.differences = differences


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class Outcome:
    """A result or a JSON-RPC error. Asking for a part that it lacks is Unmet, so that no check passes on nothing."""

    __slots__ = ("error", "items", "result")

    def __init__(self, result: Any, error: Any = None, items: list[dict[str, Any]] | None = None) -> None:
        self.result: dict[str, Any] = result if isinstance(result, dict) else {}
        self.error = error if isinstance(error, dict) or isinstance(result, dict) else {"message": excerpt(error)}
        self.items = items
        """What was listed, if the step lists."""

    @property
    def is_tool_error(self) -> bool:
        flag = self.result.get("isError")
        return flag is not None and flag is not False

    @property
    def failed(self) -> bool:
        return self.error is not None or self.is_tool_error

    def blocks(self) -> list[dict[str, Any]]:
        """Of a tool's result, a resource or a prompt."""
        result = self.result
        if "content" in result:
            return objects_in(result["content"])
        of_messages = [message.get("content") for message in objects_in(result.get("messages"))]
        return objects_in(result.get("contents")) + objects_in(of_messages)

    def texts(self) -> list[str]:
        if self.error is not None:
            return [str(self.error.get("message", ""))]
        holders = (block.get("resource", block) for block in self.blocks())
        return [holder["text"] for holder in holders if isinstance(holder, dict) and type(holder.get("text")) is str]

    @property
    def message(self) -> str:
        return "\n".join(self.texts())

    def text(self) -> str:
        """A result that has no place for text, such as a list, reads as its JSON."""
        if texts := self.texts():
            return "\n".join(texts)
        if self._has_blocks():
            raise Unmet(f"the result has no text: {excerpt(self.result)}")
        return dump_json(self.result)

    def json(self) -> Any:
        texts = self.texts()
        if not texts and not self._has_blocks():
            return self.result if self.items is None else self.items
        first = texts[0] if texts else self.text()
        try:
            (value,) = parse_json(first, "")
        except (AssayError, ValueError):
            raise Unmet(f"the text is not JSON: {excerpt(first)}") from None
        return value

    def structured(self) -> Any:
        if "structuredContent" not in self.whole():
            raise Unmet("the result has no structuredContent")
        return self.result["structuredContent"]

    def whole(self) -> dict[str, Any]:
        if self.error is not None:
            raise Unmet(f"there is no result, but {self.describe()}")
        return self.result

    def listed(self) -> list[Any]:
        """What `count` counts: the items of a list, a toolbox or a JSON array."""
        value = self.json() if self.items is None else self.items
        if not isinstance(value, list):
            raise Unmet(f"the JSON is not an array: {excerpt(value)}")
        return value

    def names(self) -> list[Any]:
        return [item.get("name") if isinstance(item, dict) else item for item in self.listed()]

    def at(self, path: str) -> Any:
        """Such as `json.items[0].id`."""
        root = re.split(r"[.\[]", path, maxsplit=1)[0]
        value = {"json": self.json, "structured": self.structured, "text": self.text, "result": self.whole}[root]()
        position = len(root)
        while position < len(path):
            if not (step := _PATH_STEP.match(path, position)):
                raise AssayError(f"cannot read the path {path}", help="write it like json.items[0].id")
            key = step[1] or step[3]
            if step[2] and isinstance(value, list) and -len(value) <= int(step[2]) < len(value):
                value = value[int(step[2])]
            elif isinstance(value, dict) and key in value:
                value = value[key]
            else:
                raise Unmet(f"cannot save {path}: {path[:position]} has no {step[0].lstrip('.')}: {excerpt(value)}")
            position = step.end()
        return value

    def describe(self) -> str:
        if self.error is not None:
            return f"the JSON-RPC error {excerpt(self.error.get('code'))}: {excerpt(self.message)}"
        if self.is_tool_error:
            return f"a tool error: {excerpt(self.message)}"
        return f"success: {excerpt(self.message or self.result)}"

    def _has_blocks(self) -> bool:
        return not self.result.keys().isdisjoint(("content", "contents", "messages"))
