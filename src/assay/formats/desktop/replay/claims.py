"""What a prose sentence speaks of, as far as its words tell: clauses, topics, polarity, quotes and numbers."""

from __future__ import annotations

import re
from typing import NamedTuple

from assay.formats.desktop.parse.templates import NUMBER_WORDS, SLOTS


class Subject(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    """The checks that observe it."""
    present: str
    absent: str = ""
    """Words for its opposite."""
    is_vague: bool = False
    """It counts only in a clause that has no other: what is "shown selected" is not settled by being shown."""


class Mention(NamedTuple):
    topic: Subject
    affirms: bool


class Clause(NamedTuple):
    text: str
    mentions: tuple[Mention, ...]
    is_aside: bool
    """In brackets. It may explain the sentence, and asks for nothing more."""


_TEXT = ("text_appears", "text_is")
_REPLY = ("reply_field", "reply_count")
_NOUN = r"(?! windows?\b)"
_SHOWN = r"appear\w*|visible|show[ns]?|showing|display(?:ed|s)|present|exists?|contains?|includes?|holds?|has|have"
_GONE = r"disappear\w*|gone|hidden|absent|vanish\w*|invisible"
_LETTERS = r"(?:character|letter|digit|word)s?"
_MANGLED = r"(?:missing|extra|substituted|garbled|dropped|lost|wrong)"
TOPICS = (
    Subject(
        "focus",
        ("window_foreground", "element_state"),
        r"foreground|focus(?:ed)?|active|activate[ds]|(?:in|to|the) front|on top",
        r"background|inactive|behind|unfocused|(?:loses|lost) (?:the )?focus",
    ),
    Subject(
        "window state",
        ("window_minimized",),
        rf"minimi[sz]e[ds]{_NOUN}|iconified",
    ),
    Subject(
        "window state",
        ("window_maximized",),
        rf"maximi[sz]e[ds]{_NOUN}|fill(?:s|ing) (?:the )?(?:\w+ )?(?:screen|monitor)",
    ),
    Subject("window state", ("window_minimized", "window_maximized"), "", rf"restore[ds]{_NOUN}|normal (?:state|size)"),
    Subject("closing", ("window_open", "window_count", "dialog", "element_exists"), "", rf"close[ds]{_NOUN}|dismissed"),
    Subject("selection", ("text_selected", "element_state"), r"select(?:ed|s|ion)|highlight\w*", r"(?:de|un)selected"),
    Subject(
        "state",
        ("element_state",),
        r"checked|ticked|(?:toggled|turned|switched) on|enabled|editable|expanded",
        r"unchecked|unticked|(?:toggled|turned|switched) off|disabled|gr[ae]yed|read-only|collapsed",
    ),
    Subject("title", ("window_titled", *_REPLY), r"(?<!active )title[ds]?|caption"),
    Subject("size", ("window_size", *_REPLY), r"(?:re)?size[ds]?|width|height|dimensions|[0-9]+ ?x ?[0-9]+"),
    Subject(
        "place",
        ("window_at", "window_monitor", "pointer", *_REPLY),
        r"(?:re)?position\w*|coordinates|located|location|move[ds]|reaches|is over|at (?=\0)\0"
        r"|(?:on|to) (?:the )?(?:\w+ )?monitor",
    ),
    Subject(
        "text",
        _TEXT,
        r"typed|entered|pasted|inserted|appended|restored text|new ?line|line break|reads",
        r"(?:empty|blank)(?! (?:key|handle|parameter|argument)s?\b)"
        r"|clear(?:ed|s)|is clear|delete[ds]|remove[ds]|erased|undone",
    ),
    Subject("exact text", ("text_is",), rf"{_LETTERS} order|order of (?:the )?{_LETTERS}", rf"{_MANGLED} {_LETTERS}"),
    Subject("success", ("call_succeeds",), r"returns? success|succeeds?|succeeded"),
    Subject("error", ("call_fails",), r"errors?(?! dialog)|fail(?:s|ed|ure)?|rejected|refused"),
    Subject("error", ("call_succeeds",), "", r"errors?(?! dialog)|fail(?:s|ed|ure)?|rejected|refused"),
    Subject("installation", ("installed",), r"installed"),
    Subject("change", ("changed",), r"change[ds]?|differ\w*|update[ds]", r"unchanged|identical|same", True),
    Subject("text", _TEXT, rf"{_SHOWN}|text|content|result|display|value|lines?|characters?|says|equals", _GONE, True),
    Subject(
        "presence",
        ("window_open", "window_count", "element_exists", "dialog"),
        r"appear(?:s|ed)?|visible|shown|displayed|present|exists?|open(?:ed|s)?|running|launche[ds]|start(?:ed|s)"
        r"|found|available|blocking",
        rf"{_GONE}|exit(?:ed|s)|quits?",
        True,
    ),
    Subject("presence", ("element_exists", "dialog"), _SHOWN, _GONE, True),
    Subject("monitors", ("monitors",), r"(?:multi-)?monitors?|displays", "", True),
    Subject("installation", ("installed",), r"available|launch", "", True),
    Subject("success", ("call_succeeds",), r"success\w*|complete[ds]?|works?|executes?|executed|captured", "", True),
    Subject(
        "reply",
        (*_REPLY, "call_fails"),
        r"return\w*|response|reply|report\w*|includes?|contains?|equals?|fields?|found|finds|locates|obtained|has|is",
        "",
        True,
    ),
    Subject("screenshot", ("screenshot_current",), r"screenshots?|captures?|images?", "", True),
)

_QUOTED = re.compile(SLOTS["whole"].pattern + r"|(?<!\w)'[^']+'(?!\w)")
_PICTURE_NAME = re.compile(r'["“](?:before|after)["”](?=.*\b(?:screenshot|image|capture))', re.I)
_CAPTION = re.compile(r"^\W*(?:before|after|[\w-]+\.png)\W*?:", re.I)
_CAUSE = re.compile(r'\b(clicking|pressing|choosing|selecting) "[^"]*"', re.I)
_SHOWS = r"(?:shows|reads|says|displays|contains|holds|the words?)"
_BARE_WORD = re.compile(
    rf"\b({_SHOWS}) (?!(?:text|content|result|output|nothing|something|it|them|up|error|data|\w+(?:ly|s))\b)"
    r"([a-z]+)\.?$",
    re.I,
)
_EXAMPLE = re.compile(r"\((?:e\.g\.|for example|such as|like)[^()]*\)", re.I)
_POINT = re.compile(r"\(\s*-?[0-9]+(?:\s*,\s*-?[0-9]+)+\s*\)")
_ASIDE = re.compile(r"\(([^()]*)\)")
_JOINT = re.compile(r"[,;]|\.\s|\s-\s|\b(?:and|but|while|then)\b|(?=\bwithout\b|\bwith no\b)", re.I)
_DENIAL = re.compile(r"\b(?:no|not|never|nothing|none|neither|without|cannot)\b|n['\u2019]t\b", re.I)
_NUMBER = re.compile(r"(?<![A-Za-wyz0-9.+])[0-9]+(?:\.[0-9]+)?")
_NOT_AN_AMOUNT = re.compile(rf"\b(?:steps?|all) (?:[0-9]+|{'|'.join(NUMBER_WORDS)})\b", re.I)
_ONLY_SEEN = re.compile(
    r"\b(?:colou?r\w*|red|green|blue|yellow|orange|purple|black|white|dark|bold|italic|underlined|fonts?|blurr\w+"
    r"|legible|aligned|centered|centred|overlap\w*|artifacts?|smooth\w*|looks?|appearance|icons?)\b",
    re.I,
)


def quotes(text: str) -> list[str]:
    return [SLOTS["whole"].read(found) for found in _QUOTED.findall(text)]


def demanded(text: str) -> str:
    """Without its examples, the names of its pictures and of what was clicked."""
    text = _CAUSE.sub("that", _CAPTION.sub("", text))
    return _EXAMPLE.sub("", _PICTURE_NAME.sub(lambda name: name[0][1:-1], text))


def bare_word(text: str) -> str | None:
    """The last word of "The editor shows hello", which is a quote in all but its marks."""
    found = _BARE_WORD.search(text)
    return found[2] if found else None


def says_is_shown(text: str, words: str) -> bool:
    literal = re.escape(words)
    pattern = rf"\b{_SHOWS} (?!(?:the|an?)\b){literal}\.?$|^{literal} (?:appears|is (?:shown|displayed|visible))\b"
    return words in numbers(text) or bool(re.search(pattern, text, re.I))


def unquoted(text: str) -> str:
    return _QUOTED.sub("\0", text)


def numbers(text: str) -> set[str]:
    text = _NOT_AN_AMOUNT.sub("", text)
    spelt = {str(number) for number, word in enumerate(NUMBER_WORDS) if has_words(text, word)}
    spelt |= (
        {"2"} if re.search(r"\b(?:multiple|several) (?:\w+ )?(?:windows|monitors)|multi-monitor", text, re.I) else set()
    )
    return spelt | set(_NUMBER.findall(text))


def has_words(text: str, words: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text, re.I))


def only_seen(text: str) -> str | None:
    """A word for something that no check observes, such as a colour."""
    found = _ONLY_SEEN.search(unquoted(demanded(text)))
    return found[0] if found else None


def clauses(text: str) -> list[Clause]:
    plain = _POINT.sub("\0", unquoted(demanded(text)))
    main = [_clause(part, is_aside=False) for part in _JOINT.split(_ASIDE.sub("", plain))]
    asides = [_clause(part, is_aside=True) for aside in _ASIDE.findall(plain) for part in _JOINT.split(aside)]
    return [clause for clause in (*main, *asides) if clause.text]


def _clause(text: str, *, is_aside: bool) -> Clause:
    mentions = [mention for topic in TOPICS for mention in _mentions(topic, text)]
    definite = [mention for mention in mentions if not mention.topic.is_vague]
    return Clause(text.strip(), tuple(definite or mentions), is_aside)


def _mentions(topic: Subject, clause: str) -> list[Mention]:
    is_denied = len(_DENIAL.findall(clause)) % 2 == 1
    # "The text disappears" has a word of each list, and the opposite is what it says.
    for words, affirms in ((topic.absent, False), (topic.present, True)):
        if words and re.search(rf"(?<![\w-])(?:{words})(?!\w)", clause, re.I):
            return [Mention(topic, affirms != is_denied)]
    return []
