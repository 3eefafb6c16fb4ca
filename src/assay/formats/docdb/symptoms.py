"""What is wrong with a reply, in the words by which reports group failures into causes."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from assay import Difference
from assay.formats.docdb.scratch import Document
from assay.formats.docdb.wrappers import type_name

# Fields of a reply that are alike whichever operators were used.
_ENVELOPE = ("cursor.id", "cursor.ns", "codeName")
_CODE = re.compile(r"(?:writeErrors\[0\]\.)?code")
# InternalError and UnknownError, which any bug may end in.
_CATCH_ALL_CODES = (1, 8, None)
_CONTEXT = ":: caused by ::"
_OPERAND = re.compile(r"(found:|of type:|, got) .*")

_NOT_OPERATORS = ("$db", "$readPreference", "$clusterTime", "$ref", "$id", "$literal")
# These mostly carry others, so they are named only where they stand alone.
_CARRIERS = ("$match", "$project", "$group", "$sort")


def with_general_kind(difference: Difference) -> Difference:
    """Where a document should be, the type of what stands there is mostly that of the input, and says nothing."""
    if difference.note.startswith(f"expected {type_name({})}, got ") and difference.actual != "null":
        return dataclasses.replace(difference, kind="is not a document")
    return difference


def symptom_of(
    request: Document, expected: Document, reply: Document, differences: Sequence[Difference]
) -> dict[str, str]:
    """The case's `details["symptom"]`. Without a `message`, the differences speak."""
    subject = subject_of(request)
    wanted, got = _error_in(expected), _error_in(reply)
    paths = [difference.path for difference in differences]
    if wanted and not got:
        return {"subject": subject, "message": "succeeds where it should fail"}
    if got and not wanted:
        return _of_error("fails where it should succeed", got, subject)
    if got and any(map(_CODE.fullmatch, paths)):
        return _of_error("fails with the wrong error", got, subject)
    if got and wanted and paths == ["errmsg"]:
        if _message_of(got) == _message_of(wanted):
            return {"message": f"errmsg differs only in what stands before `{_CONTEXT}`"}
        named = "no code" if _code_of(got) is None else f"code {_code_of(got)}"
        return {"subject": subject, "message": f"only the wording of the error with {named} differs"}
    if all(path in _ENVELOPE for path in paths):
        return {}
    if got is reply and wanted is expected and all(map(_is_form_of_an_error, differences)):
        message = "fails as it should, but " + "; ".join(map(_fault_of_form, differences))
        # Each operator has its own wording, while a server builds all its errors alike.
        return {"subject": subject, "message": message} if "errmsg" in paths else {"message": message}
    return {"subject": subject}


def _is_form_of_an_error(difference: Difference) -> bool:
    return difference.path in ("ok", "codeName", "errmsg") or difference.expected is None


def _fault_of_form(difference: Difference) -> str:
    if difference.expected is None:
        return f"{difference.path} is not expected"
    if difference.actual is None:
        return f"{difference.path} is missing"
    return f"{difference.path} {difference.kind or 'differs'}"


def subject_of(request: Document) -> str:
    """The command and its operators, such as `aggregate $abs`. One path holds the results of them all."""
    operators = sorted(set(operators_in(request)))
    telling = [operator for operator in operators if operator not in _CARRIERS]
    command = next(iter(request), "")
    return " ".join([command, *(telling or operators)])


def operators_in(value: Any) -> Iterator[str]:
    if type(value) is list:
        for item in value:
            yield from operators_in(item)
    elif type(value) is dict:
        for name, member in value.items():
            if name.startswith("$") and name not in _NOT_OPERATORS:
                yield name
            if name != "$literal":
                yield from operators_in(member)


def _error_in(reply: Document) -> Document | None:
    """The reply itself if the command failed, or else its first write error."""
    if "errmsg" in reply or "code" in reply:
        return reply
    match reply.get("writeErrors"):
        case [dict(first), *_]:
            return first
    return None


def _of_error(complaint: str, error: Document, subject: str) -> dict[str, str]:
    """An error that says what is wrong is one cause, whichever operator met it."""
    code = _code_of(error)
    words = _OPERAND.sub(r"\1 ...", _message_of(error))
    named = "with no code" if code is None else f"code {code}"
    message = f"{complaint}, {named}: {words}"
    if code in _CATCH_ALL_CODES:
        return {"subject": subject, "message": message}
    return {"message": message}


def _code_of(error: Document) -> Any:
    code = error.get("code")
    return getattr(code, "value", code)


def _message_of(error: Document) -> str:
    """Without the context that servers put before it."""
    return str(error.get("errmsg", "")).rpartition(_CONTEXT)[2].strip()
