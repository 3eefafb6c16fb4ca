"""Whether one check is about what a sentence speaks of. Each `other_` rule gives the reason why not, or None."""

from __future__ import annotations

import re
from collections.abc import Iterator

from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.replay import claims
from assay.formats.desktop.replay.claims import Clause, Mention, has_words
from assay.formats.desktop.scenario import TOOLS
from assay.formats.desktop.settings import DesktopSettings

_WORDINGS = ("text", "whole", "fragment")
_AMOUNTS = ("x", "y", "width", "height", "count", "monitor")
_OF_A_WINDOW = ("window_open", "window_count")
_STATE_WORDS = {
    "checked": "check|tick|toggled|turned|switched",
    "selected": "select|highlight",
    "focused": "focus|active",
    "enabled": "enabled|disabled|gr[ae]yed",
    "editable": "editable|read-only",
    "expanded": "expanded|collapsed",
}
# A check of this kind is about nothing unless the sentence has such a word.
_SUBJECT_WORDS = {
    "pointer": "cursor|pointer|mouse",
    "dialog": "dialog|prompt|modal|pop-?up|alert",
    "window_monitor": "monitor|screen|display",
    "screenshot_current": "match|current|accura|actual|stale",
    "monitors": "available|connected|setup|required|detected|present|has|have",
}
_WITHIN_A_WINDOW = r"\b(?:text|content|menu|button|element|result|display|lines?|characters?|field|tab|items?|cursor)\b"


def other_property(check: PhraseCheck, text: str, settings: DesktopSettings) -> str | None:
    if word := claims.only_seen(text):
        return f"no check observes {word!r}"
    plain, named = claims.unquoted(text), check.arguments
    words = _STATE_WORDS[named["state"]] if "state" in named else _SUBJECT_WORDS.get(check.kind, "")
    clauses = [clause for clause in claims.clauses(text) if is_for(check, clause, text, settings)]
    mentions = [each for clause in clauses for each in clause.mentions if check.kind in each.topic.kinds]
    if not mentions or not re.search(words, plain, re.I):
        return "the sentence does not speak of what it observes"
    if not any(_observes(check, mention) for mention in mentions):
        return "it says the opposite of the sentence"
    if check.kind in _OF_A_WINDOW and "title" not in named and re.search(_WITHIN_A_WINDOW, plain, re.I):
        # "Notepad is open with some text" asks for the window too; "The menu opens in Notepad" does not.
        first = claims.clauses(text)[0].text
        if re.search(_WITHIN_A_WINDOW, re.split(r"\bwith\b", first)[0], re.I):
            return "the sentence speaks of what is in a window, not of the window"
    if check.kind in ("window_at", "window_monitor") and re.match(r"\W*(?:the )?(?:cursor|pointer|mouse)", plain, re.I):
        return "the sentence speaks of the pointer, not of a window"
    if check.kind == "changed" and not check.negated and (claims.quotes(claims.demanded(text)) or " to " in plain):
        return "any change would satisfy it, and the sentence asks for a particular one"
    return None


def _observes(check: PhraseCheck, mention: Mention) -> bool:
    named = check.arguments
    is_nothing = named.get("whole") == "" or named.get("count") == 0 or named.get("value") is False
    affirms = check.negated == is_nothing
    return check.kind in mention.topic.kinds and affirms == mention.affirms


def settles(check: PhraseCheck, mention: Mention) -> bool:
    """A whole text says both what is there and what is not."""
    is_exact = check.kind == "text_is" and not check.negated and mention.topic.name == "text"
    return _observes(check, mention) or (is_exact and not mention.affirms)


def is_for(check: PhraseCheck, clause: Clause, text: str, settings: DesktopSettings) -> bool:
    """Not if the clause is about one application, and the check about another that has a clause of its own."""
    app, here = app_of(check, settings), apps_named(clause.text, settings)
    own = [each for each in claims.clauses(text) if each.mentions and app in apps_named(each.text, settings)]
    return not here or app in here or not own


def other_window(check: PhraseCheck, text: str, settings: DesktopSettings) -> str | None:
    named, window = check.arguments, window_of(check)
    if "app" in named and not settings.app_named(named["app"]):
        return f"{named['app']} is no configured application"
    apps, app = apps_named(text, settings), app_of(check, settings)
    if window and apps and app not in apps and not has_words(text, window) and (app or check.kind in _OF_A_WINDOW):
        return f"it is about {window}, and the sentence about {apps[0]}"
    if (
        app
        and check.kind in _OF_A_WINDOW
        and app not in apps
        and not re.search(r"window|app|editor|program", text, re.I)
    ):
        return f"the sentence does not speak of {app}"
    if check.kind == "window_count" and not window and apps and not re.search(r"e\.g\.", text):
        return f"it counts all windows, and the sentence speaks of {apps[0]}"
    if app and check.kind in _OF_A_WINDOW and not apps and re.search(_SUBJECT_WORDS["dialog"], text, re.I):
        return f"it is about {app}, and the sentence about a dialog"
    screens = [screen for screen in ("primary", "secondary") if has_words(text, screen)]
    if screens and named.get("screen", screens[0]) not in screens:
        return f"it is about the {named['screen']} monitor, and the sentence about the {screens[0]}"
    if "region" in named and not set(map(str, named["region"])) <= claims.numbers(text):
        return "the sentence does not name that region"
    return None


def other_values(check: PhraseCheck, text: str) -> str | None:
    named, asked = check.arguments, claims.demanded(text)
    plain = claims.unquoted(asked)
    quoted = [quote for quote in claims.quotes(asked) if quote not in TOOLS and quote]
    said = [*quoted, *claims.numbers(plain)]
    for wording in () if check.is_about_calls else wordings(check):
        # The absence of a longer text is easier to come by than that of the text itself.
        fits = wording in said if check.negated else any(_holds_whole(wording, each) for each in said)
        if quoted and not fits and not has_words(plain, wording):
            return f"it expects {wording!r}, and the sentence {quoted[0]!r}"
        if (word := claims.bare_word(asked)) and not quoted and word.casefold() not in wording.casefold():
            return f"it expects {wording!r}, and the sentence {word!r}"
        if check.negated and "whole" in named and not quoted:
            return "nearly any text would satisfy it"
        if not check.negated and re.search(
            r"new ?line|line break|next line|below|(?:separate|both|two) lines", plain, re.I
        ):
            if "\n" not in wording:
                return "the sentence speaks of lines, and it has no line break"
        elif re.search(r"\b(?:twice|duplicated)\b", plain, re.I) and not re.search(r"(?s)\A(.+)\s*\1\s*\Z", wording):
            return "the sentence speaks of a repetition, and it has none"
    if (
        named.get("whole") == ""
        and check.negated
        and not re.search(r"\b(?:some|any|empty|blank)\b|s text", plain, re.I)
    ):
        return "any text would satisfy it"
    if check.kind == "text_appears" and re.search(r"\b(?:exactly|only)\b", plain, re.I):
        return "the sentence asks for the whole text"
    if check.kind == "element_exists" and not has_words(text, named["element"]) and quoted:
        return f"the sentence does not speak of {named['element']!r}"
    if check.kind == "element_exists" and not re.search(
        r"button|menu|element|control|tab|box|field|item|dialog", plain, re.I
    ):
        return "the sentence does not speak of a control"
    stated = claims.numbers(asked)
    if stated and (other := [amount for amount in amounts(check) if amount not in stated]):
        return f"it expects {other[0]}, and the sentence {min(stated)}"
    pairs = re.findall(r"(-?[0-9]+)(?:, ?| ?x ?| by )(-?[0-9]+)", asked)
    for first, second in (("x", "y"), ("width", "height")):
        if pairs and first in named and (str(named[first]), str(named[second])) not in pairs:
            return f"it expects {named[first]} and {named[second]}, and the sentence {' and '.join(pairs[0])}"
    bound = "at most" if re.search(r"at most|no more than|or fewer", plain, re.I) else "at least"
    if "bound" in named and (named["bound"] != bound or has_words(plain, "exactly")):
        return f"the sentence does not say {named['bound']!r}"
    if check.negated and check.kind in ("window_at", "window_size", "pointer") and amounts(check) and not stated:
        return "nearly any place or size would satisfy it"
    return None


def other_call(check: PhraseCheck, text: str) -> str | None:
    if not check.is_about_calls:
        return None
    named = check.arguments
    tools = [tool for tool in TOOLS if tool in text]
    if tools and named.get("tool", tools[0]) not in tools:
        return f"it is about {named['tool']}, and the sentence about {tools[0]}"
    if check.kind in ("reply_field", "reply_count"):
        parts = re.findall(r"[a-z]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", named["field"]).lower()) or [
            named["field"]
        ]
        if not any(part.removesuffix("s") in text.lower() for part in parts):
            return f"the sentence does not speak of {named['field']}"
        is_bare = check.kind == "reply_field" and not named.keys() & {"value", "fragment"}
        if is_bare and re.search(r"\b(?:equals?|match\w*|correct\w*|close to|same|true|false)\b", text, re.I):
            return "the sentence asks for a value, and any would satisfy it"
    if check.kind == "call_fails" and not named.keys() & {"code", "fragment"}:
        return (
            "any error would satisfy it" if re.search(r"indicat|mention|identif|includ|explain", text, re.I) else None
        )
    return None


def other_moment(check: PhraseCheck, text: str) -> str | None:
    steps = [int(number) for number in re.findall(r"\bstep ([0-9]{1,6})", text, re.I)]
    moment = check.arguments.get("step", check.after_step)
    if steps and moment is not None and moment not in steps:
        return f"it is about step {moment}, and the sentence about step {steps[0]}"
    if moment is None and re.match(r"\W*before(?:\.png)?\W*:", text, re.I):
        return "the sentence is about an earlier moment: begin the check with `After step N,`"
    return None


def wordings(check: PhraseCheck) -> Iterator[str]:
    named = check.arguments
    yield from (named[key] for key in (*_WORDINGS, "value") if isinstance(named.get(key), str) and named[key])


def amounts(check: PhraseCheck) -> list[str]:
    values = (check.arguments.get(key) for key in (*_AMOUNTS, "value"))
    return [str(abs(value)) for value in values if isinstance(value, int | float) and not isinstance(value, bool)]


def _holds_whole(wording: str, quote: str) -> bool:
    """So that "100" does not stand for "10"."""
    return bool(re.search(rf"(?<![0-9.-]){re.escape(quote)}(?![0-9]|\.[0-9])", wording))


def window_of(check: PhraseCheck) -> str | None:
    return check.arguments.get("app") or check.arguments.get("title")


def app_of(check: PhraseCheck, settings: DesktopSettings) -> str | None:
    return app_titled(window_of(check) or "", settings)


def app_titled(title: str, settings: DesktopSettings) -> str | None:
    fitting = (app.name for app in settings.apps.values() if app.title.casefold() in title.casefold())
    app = settings.app_named(title)
    return app.name if app else next(fitting, None)


def apps_named(text: str, settings: DesktopSettings) -> list[str]:
    return [name for name in settings.apps if has_words(claims.unquoted(text), name)]
