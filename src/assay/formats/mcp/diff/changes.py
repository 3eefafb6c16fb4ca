"""The changes between two listings, each judged by what it does to a client of the old one."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

from assay import AssayError
from assay.compare.excerpts import excerpt
from assay.formats.mcp.diff.branches import canonical
from assay.formats.mcp.diff.narrowing import Kind, narrowings
from assay.formats.mcp.listings import NOUNS, Listing
from assay.formats.mcp.outcomes import objects_in
from assay.protocols.mcp.protocol import STATELESS_REVISIONS, Json


class Effect(enum.StrEnum):
    BREAKING = "breaking"
    ADDED = "added"
    OTHER = "other"


class Change(NamedTuple):
    """`subject` is such as `tool search`, and `text` says what became of it."""

    effect: Effect
    subject: str
    text: str


_Judged = tuple[Effect, str]
_Wordings = dict[Kind, _Judged]

# A client sends arguments, so it breaks when they narrow. It reads results, so it breaks when they widen.
_NARROWER_ARGUMENT: _Wordings = {
    Kind.VALUES: (Effect.BREAKING, "no longer accepts {}"),
    Kind.CLOSED: (Effect.BREAKING, "no longer accepts {}"),
    Kind.REQUIRED: (Effect.BREAKING, "is now required"),
    Kind.UNKNOWN_PROPERTY: (Effect.BREAKING, "is gone"),
    Kind.DEFAULT: (Effect.OTHER, "changed its default {}"),
}
_WIDER_ARGUMENT: _Wordings = {
    Kind.VALUES: (Effect.ADDED, "now accepts {}"),
    Kind.REQUIRED: (Effect.ADDED, "is no longer required"),
    Kind.UNKNOWN_PROPERTY: (Effect.ADDED, "is new"),
}
_NARROWER_RESULT: _Wordings = {
    Kind.VALUES: (Effect.OTHER, "no longer gives {}"),
    Kind.REQUIRED: (Effect.OTHER, "is now always there"),
    Kind.UNKNOWN_PROPERTY: (Effect.BREAKING, "is gone"),
}
_WIDER_RESULT: _Wordings = {
    Kind.VALUES: (Effect.BREAKING, "may now give {}"),
    Kind.REQUIRED: (Effect.BREAKING, "may now be missing"),
    Kind.UNKNOWN_PROPERTY: (Effect.ADDED, "is new"),
}


def changes_between(old: Listing, new: Listing) -> Iterator[Change]:
    """`new` must hold each kind of list in which `old` has anything."""
    if old.revision and new.revision and old.revision != new.revision:
        lost_handshake = new.revision in STATELESS_REVISIONS and new.is_negotiated
        effect = Effect.BREAKING if lost_handshake else Effect.OTHER
        yield Change(effect, "protocol", f"was {old.revision}, and is {new.revision}")
    if old.capabilities is not None and new.capabilities is not None:
        before, after = set(_features(old.capabilities)), set(_features(new.capabilities))
        yield from (Change(Effect.BREAKING, f"capability {name}", "is gone") for name in sorted(before - after))
        yield from (Change(Effect.ADDED, f"capability {name}", "is new") for name in sorted(after - before))
    for key, olds in old.lists.items():
        news = new.lists.get(key, {})
        for name in olds | news:
            subject = f"{NOUNS[key]} {name}"
            try:
                judged = list(_item_changes(key, olds.get(name), news.get(name)))
            except RecursionError:
                raise AssayError(f"{subject}: its schema is nested too deeply to compare") from None
            except AssayError as error:
                raise AssayError(f"{subject}: {error.problem.message}") from None
            yield from (Change(effect, subject, text) for effect, text in judged)


def _features(capabilities: Json, prefix: str = "") -> Iterator[str]:
    for name, value in capabilities.items():
        if isinstance(value, dict):
            yield from _features(value, f"{prefix}{name}.")
        # These two only hold others.
        if value not in (False, None) and name not in ("experimental", "extensions"):
            yield prefix + name


def _item_changes(key: str, old: Json | None, new: Json | None) -> Iterator[_Judged]:
    if new is None:
        yield Effect.BREAKING, "is gone"
    elif old is None:
        yield Effect.ADDED, "is new"
    else:
        others = []
        for field in old | new:
            before, after = old.get(field), new.get(field)
            if canonical(before) != canonical(after):
                judged = list(_field_changes(key, field, before, after))
                yield from judged
                if not judged:
                    others.append(field)
        if others:
            yield Effect.OTHER, f"changed its {', '.join(others)}"


def _field_changes(key: str, field: str, old: Any, new: Any) -> Iterator[_Judged]:
    match key, field:
        case "tools", "inputSchema":
            yield from _schema_changes("arguments", _of_object(old), _of_object(new))
        case "prompts", "arguments":
            yield from _schema_changes("arguments", _of_prompt(old), _of_prompt(new))
        case "tools", "outputSchema" if old is None:
            yield Effect.ADDED, "now has an outputSchema"
        case "tools", "outputSchema" if new is None:
            yield Effect.BREAKING, "no longer has an outputSchema"
        case "tools", "outputSchema":
            yield from _schema_changes("result", old, new)
        case "tools", "execution" if _task_support(old) != _task_support(new):
            effect = Effect.ADDED if _task_support(new) == "optional" else Effect.BREAKING
            yield effect, f"changed its taskSupport from {_task_support(old)} to {_task_support(new)}"
        case _, "mimeType" if old is not None:
            yield Effect.BREAKING, f"changed its mimeType from {excerpt(old)} to {excerpt(new)}"


def _schema_changes(root: str, old: Any, new: Any) -> Iterator[_Judged]:
    narrower, wider = (_NARROWER_RESULT, _WIDER_RESULT) if root == "result" else (_NARROWER_ARGUMENT, _WIDER_ARGUMENT)
    found = [(each, narrower) for each in narrowings(old, new)] + [(each, wider) for each in narrowings(new, old)]
    judged = [(each, *wordings[each.kind]) for each, wordings in found if each.kind in wordings]
    one_sided = {each.path for each, _, _ in judged if each.kind is Kind.UNKNOWN_PROPERTY}
    for each, effect, wording in judged:
        # That a property has come or gone says enough, unless its being required is what breaks.
        is_implied = each.kind is Kind.REQUIRED and each.path in one_sided
        if is_implied and (root == "result" or effect is not Effect.BREAKING):
            continue
        yield effect, f"{root}{each.path} {wording.format(each.what)}"


def _of_object(schema: Any) -> Any:
    """Arguments are an object, whether or not their schema says so."""
    if schema is None:
        return {"type": "object"}
    return {**schema, "type": "object"} if isinstance(schema, dict) else schema


def _of_prompt(arguments: Any) -> Json:
    named = {str(argument.get("name")): argument for argument in objects_in(arguments)}
    required = [name for name, argument in named.items() if argument.get("required")]
    return {"type": "object", "properties": dict.fromkeys(named, True), "required": required}


def _task_support(execution: Any) -> str:
    return str(execution.get("taskSupport", "forbidden")) if isinstance(execution, dict) else "forbidden"
