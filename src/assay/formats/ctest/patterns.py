"""CMake's regular expressions, which know only `^ $ . [] * + ? | ()` and a backslash that quotes."""

import re
from functools import lru_cache

from assay import BrokenTest

_TOKEN = re.compile(rb"\[\^?+\]?+[^\]]*\]|\\.|.", re.S)


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> re.Pattern[bytes]:
    """It works on bytes; `.` matches a newline; `^` and `$` match only at the ends of the whole output."""
    try:
        return re.compile(_translate(_TOKEN.findall(pattern.encode(errors="surrogateescape"))), re.S)
    except (ValueError, re.error) as error:
        remedy = "see Regex Specification in `cmake --help-command string`"
        cause = error.msg if isinstance(error, re.error) else error
        raise BrokenTest(f"{pattern!r} is not a CMake regular expression: {cause}", help=remedy) from None


def _translate(tokens: list[bytes]) -> bytes:
    parts: list[bytes] = []
    depth = 0
    for previous, token in zip([b"|", *tokens], tokens, strict=False):
        depth += (token == b"(") - (token == b")")
        if token in (b"*", b"+", b"?") and previous in (b"*", b"+", b"?", b"(", b"|"):
            raise ValueError(f"{token.decode()} has nothing to repeat")
        if token in (b"[", b"\\"):
            raise ValueError(f"{token.decode()} is left open")
        if token == b"*" and not depth and parts[-2:] in ([b"."], [b"|", b"."]):
            # A leading `.*` changes no answer, and would make a failing search quadratic.
            parts[-1] = b"(?:)"
        elif token in (b".", b"*", b"+", b"?", b"|", b")"):
            parts.append(token)
        elif token.startswith(b"["):
            parts.append(_set(token[1:-1]))
        else:
            parts.append({b"(": b"(?:", b"^": rb"(?:\A)", b"$": rb"(?:\Z)"}.get(token) or re.escape(token[-1:]))
    return b"".join(parts)


def _set(body: bytes) -> bytes:
    """Inside brackets a backslash is an ordinary character."""
    negated = body.startswith(b"^")
    body = body[negated:]
    members: set[int] = set()
    position = 0
    while position < len(body):
        if body[position] == ord("-") and 0 < position < len(body) - 1:
            low, high = body[position - 1], body[position + 1]
            if low > high:
                raise ValueError("a range in brackets runs backwards")
            members.update(range(low, high + 1))
            position += 1
        members.add(body[position])
        position += 1
    return b"[" + b"^" * negated + b"".join(b"\\x%02x" % member for member in sorted(members)) + b"]"
