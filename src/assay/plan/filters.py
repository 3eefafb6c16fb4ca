"""The command line's filters."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from assay.files.paths import absolute, check_glob
from assay.files.text import decode, read_bytes
from assay.model.problems import REGEX_ERRORS, AssayError
from assay.model.request import Request
from assay.model.resources import NODES
from assay.model.secrets import Secrets
from assay.model.specs import TestSpec

# Gives the reason why a spec is left out, or None to keep it.
Filter = Callable[[TestSpec], str | None]


def filters_of(request: Request) -> list[Filter]:
    filters = [_by_keywords(text, request.root) for text in request.keywords]
    filters += [_by_parameters(text, request) for text in request.parameters]
    if request.tags:
        filters.append(_by_any(request.tags, "is not tagged", lambda spec: spec.tags))
    if request.owners:
        filters.append(_by_any(request.owners, "is not owned by", lambda spec: spec.owners))
    if request.regex:
        filters.append(_by_content(request.regex, request.root))
    if request.secrets:
        return [_hiding(judge, request.secrets) for judge in filters]
    return filters


def _hiding(judge: Filter, secrets: Secrets) -> Filter:
    """A reason quotes the expression, and goes into reports."""

    def hidden(spec: TestSpec) -> str | None:
        reason = judge(spec)
        return reason and secrets.hide(reason)

    return hidden


def _by_keywords(text: str, root: str) -> Filter:
    """A word holds, in any letter case, if it is a tag, an alias or a part of the name, or a glob for one."""
    from assay.compare.expressions import parse_expression

    expression = parse_expression(text, check=check_glob)
    reason = f"does not match -k {text!r}"

    def judge(spec: TestSpec) -> str | None:
        others = list(spec.aliases)
        if spec.whole_words:
            others.append(absolute(spec.suite, root))
        else:
            others += spec.name.split("/")
        name, *words = [word.casefold() for word in (spec.name, *spec.tags, *others)]

        def holds(word: str) -> bool:
            word = word.casefold()
            if word in (":all:", name) or word in words:
                return True
            if word in name and not spec.whole_words:
                return True
            return any(sign in word for sign in "*?[") and bool(fnmatch.filter((name, *words), word))

        return None if expression(holds) else reason

    return judge


def _by_parameters(text: str, request: Request) -> Filter:
    from assay.compare.expressions import parse_comparisons

    holds = parse_comparisons(text)
    reason = f"does not match -p {text!r}"

    def judge(spec: TestSpec) -> str | None:
        needs = {"gpus": 0} | {need.type: 0 for need in spec.needs}
        for need in spec.needs:
            needs[need.type] += need.count * need.slots
        seen = {NODES: 1, **needs, "runtime": request.limit_for(spec), **spec.parameters}
        return None if holds(seen, loose=True) else reason

    return judge


def _by_any(texts: Iterable[str], complaint: str, own: Callable[[TestSpec], Sequence[str]]) -> Filter:
    """A case needs any one of the words, whole and in the same letter case."""
    wanted = {word for text in texts for word in (text, *text.replace(",", " ").split())}
    reason = f"{complaint} {' or '.join(texts)}"
    return lambda spec: reason if wanted.isdisjoint(own(spec)) else None


def _by_content(pattern: str, root: str) -> Filter:
    try:
        regex = re.compile(pattern, re.M)
    except REGEX_ERRORS as error:
        raise AssayError(f"--regex {pattern!r} is not a regular expression: {error}") from None

    @lru_cache(maxsize=1024)
    def found_in(path: str) -> bool:
        if os.path.isdir(path):
            return any(found_in(os.path.join(top, name)) for top, _, names in os.walk(path) for name in names)
        with contextlib.suppress(AssayError):
            return bool(regex.search(decode(read_bytes(path, path), path)))
        return False

    reason = f"none of its files matches --regex {pattern!r}"

    def judge(spec: TestSpec) -> str | None:
        paths = [absolute(path, root) for path in (spec.path, *spec.inputs)]
        return None if any(map(found_in, paths)) else reason

    return judge
