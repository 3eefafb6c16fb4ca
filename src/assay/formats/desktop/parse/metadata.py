"""A scenario's id and the fields of its Metadata table, with the data model's rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from assay import AssayError, Problem, suggestion
from assay.files.durations import parse_duration
from assay.formats.desktop.parse.blocks import Block
from assay.formats.desktop.scenario import Sentence

CATEGORIES = ("MOUSE", "KEYBOARD", "WINDOW", "SCREENSHOT", "WORKFLOW", "ERROR", "VISUAL")
ID = re.compile(r"TC-\w+(?:[.-]\w+)*")
LONGEST_TIMEOUT_S = 300

_FIELDS = ("id", "category", "priority", "target app", "target monitor", "timeout", "tools", "dependencies", "tags")
_NOTHING = re.compile(r"(none|n/a|-|\u2014)?\.?", re.I)

Fields = Mapping[str, Sentence]
Warn = Callable[[Problem], None]


def plain_name(text: str) -> str:
    """A heading or a field's name without emphasis, and without the template's marks."""
    return " ".join(re.sub(r"\((?:optional|required)\)|[*_`:\\]", " ", text.lower()).split())


def read_fields(blocks: Iterable[Block], warn: Warn) -> dict[str, Sentence]:
    fields: dict[str, Sentence] = {}
    for block in blocks:
        name, _, value = block.text.strip("|").partition("|" if "|" in block.text else ":")
        name = plain_name(name)
        if name == "field" or not name.strip("- "):
            continue
        if name in fields:
            raise AssayError(f"{name!r} is given twice", line=block.line, help="keep one")
        if name in _FIELDS:
            fields[name] = Sentence(value.replace("`", "").strip("* \t"), block.line)
        else:
            remedy = suggestion(name, _FIELDS, f"the fields are {', '.join(_FIELDS)}")
            if remedy.startswith("did you"):
                raise AssayError(f"there is no field {name!r}", line=block.line, help=remedy)
            warn(Problem(f"the field {name!r} has no effect", line=block.line, help=remedy))
    return fields


def identify(stem: str, title: Block | None, fields: Fields, warn: Warn) -> tuple[str, str]:
    """The id and the category."""
    line = title.line if title else 1
    if not ID.fullmatch(stem):
        remedy = "name the file like TC-MOUSE-001.md"
        if ID.fullmatch(stem.upper()):
            remedy = f"rename it to {stem.upper()}.md"
        raise AssayError(f"{stem!r} is no scenario id", line=line, help=remedy)
    claims = []
    in_title = ID.search(title.text) if title else None
    if in_title:
        claims.append(Sentence(in_title[0], line))
    if "id" in fields:
        claims.append(fields["id"])
    for claim in claims:
        if claim.text != stem:
            remedy = "make the title, the ID row and the file's name agree"
            raise AssayError(f"the id here is {claim.text!r}, but the file is {stem}", line=claim.line, help=remedy)
    category = category_in_id = stem.split("-")[1].upper()
    row = fields.get("category")
    if row and row.text:
        category = row.text.split()[0].upper()
        line = row.line
    if category not in CATEGORIES:
        warn(Problem(f"{category} is not a listed category", line=line, help=f"they are {', '.join(CATEGORIES)}"))
    elif not re.fullmatch(r"TC-[A-Z]+-[0-9]{3}", stem) or category != category_in_id:
        warn(Problem(f"the id {stem} is not TC-{category}- and three digits", line=line))
    return stem, category


def priority(given: Sentence | None, warn: Warn) -> str:
    if given is None:
        warn(Problem("there is no priority, so it is P2", line=1, help="give P1, P2 or P3"))
        return "P2"
    if not (match := re.match(r"[*`_]*(P[123])\b", given.text, re.I)):
        raise AssayError(f"{given.text!r} is no priority", line=given.line, help="give P1, P2 or P3")
    return match[1].upper()


def timeout_s(given: Sentence | None) -> float:
    if given is None:
        return 30.0
    text = re.sub(r" ?(s)ec(?:ond)?s?$| ?(m)in(?:ute)?s?$", r"\1\2", given.text.lower().partition("(")[0].strip())
    try:
        seconds = parse_duration(text.replace(" ", ""))
        if 1 <= seconds <= LONGEST_TIMEOUT_S:
            return seconds
    except ValueError:
        pass
    remedy = f"give from 1 to {LONGEST_TIMEOUT_S} seconds, as in `30 seconds`"
    raise AssayError(f"{given.text!r} cannot be the timeout", line=given.line, help=remedy)


def monitor(given: Sentence | None) -> Literal["primary", "secondary", "any"]:
    if given is None:
        return "secondary"
    match re.findall(r"\w+", given.text.lower())[:1]:
        case [] | ["secondary"]:
            return "secondary"
        case ["primary"]:
            return "primary"
        case ["any" | "all"]:
            return "any"
    raise AssayError("this names no monitor", line=given.line, help="give Primary, Secondary or Any")


def value(given: Sentence | None) -> str | None:
    return None if given is None or _NOTHING.fullmatch(given.text) else given.text


def words(given: Sentence | None) -> tuple[str, ...]:
    return tuple((value(given) or "").replace(",", " ").split())


def dependencies(given: Sentence | None) -> tuple[tuple[str, ...], list[Sentence]]:
    """The ids; and anything else that the row says, which is a precondition."""
    text = value(given)
    if given is None or not text:
        return (), []
    text = re.sub(r"\]\([^()]*\)", "]", text)
    has_prose = re.search(r"\w", re.sub(r"\band\b|\([^()]*\)", "", ID.sub("", text)))
    return tuple(dict.fromkeys(ID.findall(text))), [given] if has_prose else []
