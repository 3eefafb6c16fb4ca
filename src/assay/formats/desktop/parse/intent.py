"""What a sentence of a step asks for: an instruction, a claim to verify, or one and then the other."""

import re
from typing import NamedTuple

from assay.formats.desktop.parse.templates import SLOTS

_QUOTED = re.compile(SLOTS["whole"].pattern + r"|\([^()]*\)")
_VERIFY = (
    r"(?:visually )?(?:verify|confirm|ensure|make sure|assert|validate|expect|observe|compare|see (?:that|if|whether)"
    r"|check(?! (?:\S+ ){0,5}(?:check ?)?box\W*$))\b(?: that\b)?:?"
)
_VERIFICATION = re.compile(rf"(?:^\W*|[,.;:]\s+|\s+(?=(?:and|then|to)\s))(?:(?:and|then|to|now)\s+)*{_VERIFY}", re.I)
_MAIN_CLAUSE = re.compile(r"(.*?)(?:\b(?:that|which|until|so|if|where|when|while|once|to)\b|$)", re.I | re.S)
_STATES = re.compile(
    r"(?<!\bthe)\s(?:is|are|was|were|has|have|should|must|shows|appears|contains|reads|equals|remains|matches)\b", re.I
)
# What a picture should show, a question, or an expectation without its subject.
_DESCRIBES = re.compile(
    r"\W*(?:(?:before|after|[\w-]+\.png)\W*:|should\b|(?:is|are|was|were|has|have|did|does)\b.*\?)", re.I
)
_LOOKS = re.compile(
    r"(?:\*\*[\w ]*observation\*\*:)?"
    r"\W*(?:capture|take|screenshot|find|list|get|read|record|note|locate|look|query|identify)\b",
    re.I,
)
_EXPECTS_A_REFUSAL = re.compile(r"^\W*(?:try|attempt)\b|\b(?:invalid|non-?existent)\b", re.I)


class Intent(NamedTuple):
    instruction: str
    claim: str


def read_intent(text: str) -> Intent:
    """A sentence's instruction and its claim. A statement is a claim, so that no action can pass for its truth."""
    masked = _QUOTED.sub(lambda quote: "_" * len(quote[0]), text)
    found = _VERIFICATION.search(masked)
    end = found.start() if found else len(text)
    main = _MAIN_CLAUSE.match(masked[:end])
    if _DESCRIBES.match(text) or (main and _STATES.search(main[1])):
        return Intent("", text)
    if not found:
        return Intent(text.strip(), "")
    return Intent(text[:end].strip(), text[found.end() :].strip() or text)


def only_looks(instruction: str) -> bool:
    return bool(_LOOKS.match(instruction)) and not re.search(r"\b(?:and|then)\b", instruction, re.I)


def has_several_clauses(instruction: str) -> bool:
    return bool(re.search(r"[,;\n]|\.\s|\b(?:and|then|twice|times|each|every)\b", _QUOTED.sub("", instruction), re.I))


def expects_a_refusal(instruction: str) -> bool:
    return bool(_EXPECTS_A_REFUSAL.search(_QUOTED.sub("", instruction)))
