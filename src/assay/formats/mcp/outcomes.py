"""What a step got, seen in the ways that a test can ask about it: as text, JSON, a list or an image."""

import base64
import contextlib
import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from assay import REGEX_ERRORS, AssayError, Difference, media_type
from assay.compare.excerpts import excerpt
from assay.files.json_text import dump_json, parse_json
from assay.files.text import read_bytes
from assay.protocols.mcp.calls import Call

_PATH_STEP = re.compile(r'\.([^.\[]+)|\[(-?\d+)\]|\["([^"]*)"\]')

_GIST_END = 120

_RECOGNISED = ("image/png", "image/jpeg", "image/gif", "image/webp")
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class ExpectationFailed(Exception):
    """The server did not do what the test says."""

    def __init__(self, message: str, differences: Sequence[Difference] = (), *, symptom: str = "") -> None:
        super().__init__(message)
        self.differences = differences
        self.symptom = symptom
        """What reports group it by, where that is neither its message nor its differences."""


class UnexpectedError(ExpectationFailed):
    """The server answered with an error where the test expects success."""


def wrong_value(complaint: str, value: Any) -> ExpectationFailed:
    """A failure that shows the value, and is grouped without it."""
    return ExpectationFailed(f"{complaint}: {excerpt(value)}", symptom=complaint)


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _reports_failure(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    has_only_an_error = document.keys() == {"error"} and bool(document["error"])
    return has_only_an_error or document.get("ok") is False or document.get("success") is False


class StepOutcome:
    """A result or a JSON-RPC error. Asking for a part that it lacks fails, so that no check passes on nothing."""

    __slots__ = ("call", "error", "items", "result")

    def __init__(self, result: Any, error: Any = None, items: list[dict[str, Any]] | None = None) -> None:
        self.result: dict[str, Any] = result if isinstance(result, dict) else {}
        self.error = error
        if not isinstance(result, dict) and not isinstance(error, dict):
            self.error = {"message": excerpt(error)}
        self.items = items
        """What was listed, if the step lists."""
        self.call: Call | None = None
        """How the reply came about, if the step is one call."""

    @property
    def is_tool_error(self) -> bool:
        flag = self.result.get("isError")
        return flag is not None and flag is not False

    @property
    def failed(self) -> bool:
        return self.error is not None or self.is_tool_error

    @property
    def admits_failure(self) -> bool:
        """Whether a tool's result plainly says that the call failed. Many servers say so without `isError`."""
        if "content" not in self.result:
            return False
        documents = [self.result.get("structuredContent")]
        with contextlib.suppress(ExpectationFailed):
            documents.append(self.json())
        return self.message.lstrip().startswith("Error:") or any(map(_reports_failure, documents))

    def blocks(self) -> list[dict[str, Any]]:
        """The content blocks of a tool's result, a resource or a prompt."""
        result = self.result
        if "content" in result:
            return objects_in(result["content"])
        of_messages = [message.get("content") for message in objects_in(result.get("messages"))]
        return objects_in(result.get("contents")) + objects_in(of_messages)

    def texts(self) -> list[str]:
        if self.error is not None:
            return [str(self.error.get("message", ""))]
        texts = []
        for block in self.blocks():
            holder = block.get("resource", block)
            if isinstance(holder, dict) and type(holder.get("text")) is str:
                texts.append(holder["text"])
        return texts

    @property
    def message(self) -> str:
        return "\n".join(self.texts())

    def text(self) -> str:
        """Its text. A result that has no place for any, such as a list, reads as its JSON."""
        if texts := self.texts():
            return "\n".join(texts)
        if self._has_blocks():
            raise wrong_value("the result has no text", self.result)
        return dump_json(self.result)

    def json(self) -> Any:
        texts = self.texts()
        if not texts and not self._has_blocks():
            return self.result if self.items is None else self.items
        first = texts[0] if texts else self.text()
        try:
            (value,) = parse_json(first, "")
        except (AssayError, ValueError):
            raise wrong_value("the text is not JSON", first) from None
        return value

    def documents(self) -> list[Any]:
        """Its structured content, and each of its texts that is a JSON object or array."""
        found = [self.result.get("structuredContent")]
        for text in self.texts():
            if text.lstrip().startswith(("{", "[")):
                with contextlib.suppress(AssayError):
                    found += parse_json(text, "")
        return found

    def structured(self) -> Any:
        if "structuredContent" not in self.whole():
            raise ExpectationFailed("the result has no structuredContent")
        return self.result["structuredContent"]

    def whole(self) -> dict[str, Any]:
        if self.error is not None:
            raise ExpectationFailed(f"there is no result, but {self.describe()}")
        return self.result

    def listed(self) -> list[Any]:
        """What `count` counts: the items of a list, a toolbox or a JSON array."""
        value = self.json() if self.items is None else self.items
        if not isinstance(value, list):
            raise wrong_value("the JSON is not an array", value)
        return value

    def names(self) -> list[Any]:
        return [item.get("name") if isinstance(item, dict) else item for item in self.listed()]

    def at(self, path: str) -> Any:
        """The value at a path such as `json.items[0].id`."""
        root = re.split(r"[.\[]", path, maxsplit=1)[0]
        views = {"json": self.json, "structured": self.structured, "text": self.text, "result": self.whole}
        value = views[root]()
        position = len(root)
        while position < len(path):
            step = _PATH_STEP.match(path, position)
            if not step:
                raise AssayError(f"cannot read the path {path}", help="write it like json.items[0].id")
            key = step[1] or step[3]
            if step[2] and isinstance(value, list) and -len(value) <= int(step[2]) < len(value):
                value = value[int(step[2])]
            elif isinstance(value, dict) and key in value:
                value = value[key]
            else:
                raise wrong_value(f"cannot save {path}: {path[:position]} has no {step[0].lstrip('.')}", value)
            position = step.end()
        return value

    def part_at(self, path: str, pattern: str) -> str:
        """What a pattern's first group, or else the whole pattern, matches in the text at a path."""
        text = self.at(path)
        if not isinstance(text, str):
            raise wrong_value(f"cannot save a part of {path}, which is not text", text)
        try:
            found = re.search(pattern, text)
        except REGEX_ERRORS as error:
            raise AssayError(f"{pattern!r} is not a valid regular expression: {error}") from None
        if not found:
            raise wrong_value(f"cannot save a part of {path}, which does not match /{pattern}/", text)
        part = found[1] if found.re.groups else found[0]
        if not part:
            raise wrong_value(f"cannot save a part of {path}: what /{pattern}/ picks is empty", text)
        return part

    def describe(self) -> str:
        if self.error is not None:
            return f"the JSON-RPC error {excerpt(self.error.get('code'))}: {excerpt(self.message)}"
        if self.is_tool_error:
            return f"a tool error: {excerpt(self.message)}"
        return f"success: {excerpt(self.message or self.result)}"

    def gist(self) -> str:
        """How it ended, with an error's message but without a result's values."""
        if not self.failed:
            return "success"
        # A traceback begins alike whatever went wrong, so every line counts.
        message = " ".join(self.message.split())
        if len(message) > 2 * _GIST_END:
            message = f"{message[:_GIST_END]} ... {message[-_GIST_END:]}"
        if self.error is not None:
            return f"JSON-RPC error with code {excerpt(self.error.get('code'))}: {message}"
        return f"tool error: {message}"

    def _has_blocks(self) -> bool:
        return not self.result.keys().isdisjoint(("content", "contents", "messages"))


class ResultImage(NamedTuple):
    """An image in a result, whose data is of the type that it claims."""

    mime_type: str
    data: bytes


def first_image(outcome: StepOutcome) -> ResultImage | None:
    for block in outcome.blocks():
        declared = str(block.get("mimeType"))
        if block.get("type") == "image" or ("blob" in block and declared.startswith("image/")):
            return _decoded(declared, block.get("data", block.get("blob")))
    return None


def _decoded(declared: str, encoded: Any) -> ResultImage:
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except (ValueError, AttributeError):
        raise ExpectationFailed("the image's data is not base64") from None
    if not data:
        raise ExpectationFailed("the image is empty")
    real = media_type(data)
    if real != declared and (real or declared in _RECOGNISED):
        raise ExpectationFailed(f"the image claims to be {declared}, but its data is {real or 'no such image'}")
    return ResultImage(declared, data)


def describe_image(image: ResultImage) -> dict[str, Any]:
    """Its type, and its width and height where they can be read."""
    try:
        size = _size(image)
    except (struct.error, IndexError):
        size = ()
    return {"mimeType": image.mime_type, **dict(zip(("width", "height"), size, strict=False))}


def require_same_bytes(image: ResultImage, path: str, shown: str) -> None:
    expected = read_bytes(path, shown)
    if expected != image.data:
        raise ExpectationFailed(
            f"the image ({len(image.data)} bytes) is not the same as {shown} ({len(expected)} bytes)"
        )


def _size(image: ResultImage) -> tuple[int, ...]:
    data = image.data
    match image.mime_type:
        case "image/png":
            return struct.unpack_from(">II", data, 16)
        case "image/gif":
            return struct.unpack_from("<HH", data, 6)
        case "image/jpeg":
            return _jpeg_size(data)
        case "image/webp" if data[12:16] == b"VP8 ":
            return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
        case "image/webp" if data[12:16] == b"VP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case "image/webp":
            return tuple(int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
    return ()


def _jpeg_size(data: bytes) -> tuple[int, int]:
    position = 2
    while data[position + 1] not in _JPEG_FRAMES:
        is_padding = data[position + 1] == 0xFF
        if is_padding:
            position += 1
        else:
            (length,) = struct.unpack_from(">H", data, position + 2)
            position += 2 + length
    height, width = struct.unpack_from(">HH", data, position + 5)
    return width, height
