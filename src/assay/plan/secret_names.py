"""Giving a case whose name holds a secret another name, before anything has seen it.

`login.token=sk-1a2b` becomes `login.token=secret-API_TOKEN`. The stand-in comes from the secret's name, not its value,
so nothing can be guessed from it, and a case keeps its history when the value is replaced.
"""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b

from assay.model.secrets import Secrets, looks_random, named_arguments, secrets_in
from assay.model.specs import DependsOn, Suite, UnresolvedSpec

# Even a listed secret that is shorter is more likely a count or a size.
_SHORTEST = 4


def learn_from(drafts: Sequence[UnresolvedSpec], secrets: Secrets) -> None:
    """The secrets that test files themselves set."""
    # Most cases of a suite share one mapping.
    for env in {id(draft.env): draft.env for draft in drafts}.values():
        secrets.learn(env)
    for draft in drafts:
        # A number is no secret, and a table of numbers may make a million cases.
        only_numbers = all(type(value) in (int, float) for value in draft.parameters.values())
        if not only_numbers or len(draft.command) > 1:
            # A test of a login or of a lexer has passwords and tokens that are no secrets.
            found = secrets_in({"": [draft.parameters, named_arguments(draft.command)]})
            secrets.add({value: name for value, name in found.items() if looks_random(value)})


def rename(suite: Suite, drafts: Sequence[UnresolvedSpec], secrets: Secrets) -> None:
    """Edits the drafts. Their parameters, commands and settings stay, since the cases run with those."""
    if not secrets:
        return
    renamer = _Renamer(suite, secrets)
    new_ids: dict[str, str] = {}
    for draft in drafts:
        name, old_id = draft.name, draft.id
        renamer.edit(draft)
        if old_id and draft.name != name:
            # The format's own id is a digest of the secret.
            digest = blake2b(os.fsencode(f"{suite.format}\0{suite.path}\0{draft.name}"), digest_size=32)
            draft.id = new_ids[old_id] = digest.hexdigest()
    if new_ids:
        for draft in drafts:
            draft.depends_on = [_with_ids(wanted, new_ids) for wanted in draft.depends_on]


def _with_ids(wanted: DependsOn, new_ids: Mapping[str, str]) -> DependsOn:
    return _with_words(wanted, [new_ids.get(word, word) for word in _words(wanted)])


class _Renamer:
    def __init__(self, suite: Suite, secrets: Secrets) -> None:
        self._suite = suite
        self._secrets = secrets
        self._stand_ins: dict[str, str] = {}
        self._uses = Counter[str]()

    def edit(self, draft: UnresolvedSpec) -> None:
        patterns = [word for wanted in draft.depends_on for word in _words(wanted)]
        group = draft.group.name if draft.group else ""
        texts = [draft.name, draft.directory or "", group, *draft.tags, *draft.locks, *draft.aliases, *draft.owners]
        found = self._secrets.whole_in("\0".join(map(str, [*texts, *patterns])))
        draft.mask = draft.mask and self._secrets.hide(draft.mask)
        # A file's name is the user's own, and is how a command finds the case.
        paths = f"{self._suite.path}\0{draft.path}"
        values = sorted((value for value in found if len(value) >= _SHORTEST and value not in paths), key=len)
        if not values:
            return
        stand_ins = {value: self._stand_in(value, found[value]) for value in values}
        pattern = re.compile("|".join(map(_pattern_for, reversed(values))))

        def hide(text: str) -> str:
            return pattern.sub(lambda match: stand_ins[match[0]], text)

        draft.name = hide(draft.name)
        draft.directory = draft.directory and hide(draft.directory)
        draft.group = draft.group and dataclasses.replace(draft.group, name=hide(group))
        draft.tags = list(map(hide, draft.tags))
        draft.locks = list(map(hide, draft.locks))
        draft.aliases = list(map(hide, draft.aliases))
        draft.owners = list(map(hide, draft.owners))
        draft.depends_on = [_with_words(one, list(map(hide, _words(one)))) for one in draft.depends_on]

    def _stand_in(self, value: str, name: str) -> str:
        """Values that share a name are numbered within the suite, so that it gives the same names when run alone."""
        if value not in self._stand_ins:
            stem = "secret-" + (re.sub(r"\W", "_", name) or "value")
            self._uses[stem] += 1
            self._stand_ins[value] = stem if self._uses[stem] == 1 else f"{stem}-{self._uses[stem]}"
        return self._stand_ins[value]


def _pattern_for(value: str) -> str:
    """A mere word or number may be part of any name, so it counts only as a parameter's whole value."""
    if re.fullmatch(r"[a-z_-]{,19}|\d{,8}", value):
        return rf"(?<==){re.escape(value)}(?![\w-])"
    return re.escape(value)


def _words(wanted: DependsOn) -> Sequence[str]:
    return [wanted.pattern] if isinstance(wanted.pattern, str) else wanted.pattern


def _with_words(wanted: DependsOn, words: Sequence[str]) -> DependsOn:
    return dataclasses.replace(wanted, pattern=words[0] if isinstance(wanted.pattern, str) else tuple(words))
