"""Whether checks may stand for a prose sentence. Each function gives the reason why not, or None.

Every check must pass `static_refusal` (or `refusal`, which adds what the scenario says), and all of them together
must pass `omission`. The rules go by words, so they refuse some good checks: that costs a verdict, never a false one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.parse.phrases import PhraseCheck
from assay.formats.desktop.replay import claims, relevance
from assay.formats.desktop.replay.claims import Clause, has_words
from assay.formats.desktop.settings import DesktopSettings

_VERB = r"\b(?:is|are|was|were|has|have|does|do|can|no|not|without|[a-z]{3,}(?:ed|s))\b"


def static_refusal(check: PhraseCheck, sentence_text: str, settings: DesktopSettings) -> str | None:
    """By the sentence's words alone, so a plan's checks can be held to it too."""
    return (
        _cannot_fail(check)
        or relevance.other_property(check, sentence_text, settings)
        or relevance.other_window(check, sentence_text, settings)
        or relevance.other_values(check, sentence_text)
        or relevance.other_call(check, sentence_text)
        or relevance.other_moment(check, sentence_text)
    )


def refusal(check: PhraseCheck, sentence_text: str, context: ScenarioContext) -> str | None:
    """What is expected must come from the scenario. Copied from the screen, it would hold for a broken program."""
    if reason := static_refusal(check, sentence_text, context.settings):
        return reason
    named, scenario = check.arguments, context.scenario
    if check.after_step and check.after_step not in (step.number for step in scenario.steps):
        return f"there is no step {check.after_step}"
    told = [each.text for each in (*scenario.preconditions, *scenario.criteria)]
    story = "\n".join([sentence_text, scenario.objective, scenario.expected_result, *told])
    story += "".join(f"\n{step.source}" for step in scenario.steps)
    typed = [str(call.arguments["text"]) for call in context.calls if call.arguments.get("text")]
    for wording in relevance.wordings(check):
        # A stray word of the scenario is too easily a part of some text, though not the whole of one.
        is_said = has_words(story, wording) and ("whole" in named or check.is_about_calls)
        is_said |= claims.says_is_shown(sentence_text, wording)
        if not is_said and not _is_made_of(wording, [*claims.quotes(story), *typed]):
            return f"the scenario nowhere expects {wording!r}"
    known = claims.numbers(story) | {str(value) for call in context.calls for value in call.arguments.values()}
    if unknown := [amount for amount in relevance.amounts(check) if amount not in known | {"0", "1"}]:
        return f"the scenario nowhere expects {unknown[0]}"
    for name in (named[key] for key in ("element", "title") if key in named):
        is_target = check.kind in ("element_exists", "element_state", "window_open", "window_count")
        if is_target and not has_words(story, name) and not relevance.app_titled(name, context.settings):
            return f"the scenario nowhere speaks of {name!r}"
    return None


def omission(checks: Sequence[PhraseCheck], sentence_text: str, settings: DesktopSettings) -> str | None:
    """What the sentence asks for and none of the checks looks at."""
    if not checks:
        return "there is no check"
    asked = claims.demanded(sentence_text)
    values = "\n".join(str(value) for check in checks for value in check.arguments.values())
    for quote in claims.quotes(asked):
        if not all(_squeezed(part) in _squeezed(values) for part in re.split(r"[:=]", quote)):
            return f"no check is about {quote!r}"
    word = claims.bare_word(asked)
    if word and any(check.kind.startswith("text_") for check in checks) and word.casefold() not in values.casefold():
        return f"no check is about {word!r}"
    counted = claims.numbers(values) | {"1"}
    if missing := sorted(claims.numbers(claims.unquoted(asked)) - counted):
        return f"no check is about the number {missing[0]}"
    if all(relevance.window_of(check) for check in checks):
        covered = {relevance.app_of(check, settings) for check in checks}
        if apps := [app for app in relevance.apps_named(asked, settings) if app not in covered]:
            return f"no check is about {apps[0]}"
    is_of_one = len({relevance.window_of(check) for check in checks}) == 1 and all(map(relevance.window_of, checks))
    is_of_one &= all(check.kind != "window_count" for check in checks)
    if is_of_one and re.search(r"\b(?:both|all|each|every) (?:\w+ )?(?:windows?|apps?|applications?)\b", asked, re.I):
        return "the sentence speaks of several windows, and they of one"
    for clause in (clause for clause in claims.clauses(sentence_text) if not clause.is_aside):
        fitting = [check for check in checks if relevance.is_for(check, clause, sentence_text, settings)]
        met = {each.topic.name for each in clause.mentions if any(relevance.settles(check, each) for check in fitting)}
        unmet = [each.topic.name for each in clause.mentions if not each.topic.is_vague and each.topic.name not in met]
        if unmet or (not met and re.search(_VERB, clause.text)):
            return f"no check is about {f'the {unmet[0]} in ' if unmet else ''}{_shown(clause)}"
    return None


def _cannot_fail(check: PhraseCheck) -> str | None:
    if check.kind == "baseline":
        return "a baseline is approved by a person, with --update"
    return "it cannot fail" if check.is_vacuous else None


def _is_made_of(wording: str, pieces: Sequence[str]) -> bool:
    """Of whole pieces, with nothing but white space between them."""
    pieces = [*pieces, *(inner for piece in pieces for inner in claims.quotes(piece)), " ", "\n", "\t"]
    ends = {0}
    for start in range(len(wording)):
        if start in ends:
            ends |= {start + len(piece) for piece in pieces if wording.startswith(piece, start)}
    return len(wording) in ends


def _squeezed(text: str) -> str:
    return re.sub(r'[\s_"]', "", text).casefold()


def _shown(clause: Clause) -> str:
    return repr(clause.text.replace("\0", "..."))
