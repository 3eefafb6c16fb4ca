"""Rewrite an expected file to match new values, changing as little of its text as possible."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from typing import Any

from assay.compare.matcher import Judge, unpaired
from assay.compare.rules import Rules
from assay.files.json_text import dump_json, parse_json
from assay.files.located import Span, spans_of
from assay.files.variables import mapped

_DEFAULT_INDENT = "  "
# A child's text, and the span that it takes the place of unless it is new.
_Entry = tuple[str, Span | None]
# The keys that lead to a plain value, its type, and the value.
_Leaf = tuple[tuple[str, ...], type, Hashable]


def updated_json(old_text: str | None, actual_values: list[Any], rules: Rules) -> str:
    """The new text of an expected file. Old text that is not JSON is an error, so that none is lost."""
    if old_text is None or not old_text.strip():
        escaped = mapped(actual_values, rules.escaped)
        return "".join(dump_json(value, indent=_DEFAULT_INDENT) + "\n" for value in escaped)
    old_values = parse_json(old_text, "the expected file", unique_keys=True)
    return _Rewriter(old_text, Judge(rules, old_values, actual_values)).document(old_values, actual_values)


class _Rewriter:
    """Writes new values over an old text, in that text's layout."""

    def __init__(self, text: str, judge: Judge) -> None:
        self._text = text
        self._judge = judge
        self._spans = spans_of(text)
        line_end = re.search(r"\r\n?|\n", text)
        self._newline = line_end[0] if line_end else "\n"
        first = next((span for span in self._spans if span.children), None)
        # The file's habits, for the parts that have no neighbour to copy.
        self._indent: str | None = _DEFAULT_INDENT
        if first:
            indented = re.search(r"[\r\n]([ \t]*)[^\s]", text[first.start : first.end])
            self._indent = indented[1] if indented else None
        usual_colon = ":" if self._indent is None else ": "
        self._colon = self._first_colon(self._spans) or usual_colon

    def document(self, old_values: list[Any], values: list[Any]) -> str:
        text, spans = self._text, self._spans
        parts = []
        for index, value in enumerate(values):
            if index >= len(spans):
                parts += [self._newline, self._fresh(value, None if len(spans) > 1 else "")]
                continue
            span = spans[index]
            previous_end = spans[index - 1].end if index else 0
            gap = text[previous_end : span.start]
            new = self._rewrite(span, old_values[index], value, "")
            # `{}{}` needs no gap, but `1` and `2` do.
            if index and not gap and parts[-1][-1].isalnum() and new[0] not in '[{"':
                gap = self._newline
            parts += [gap, new]
        return "".join(parts) + text[spans[-1].end :]

    def _rewrite(self, span: Span, old: Any, new: Any, margin: str | None) -> str:
        """`margin` is the indentation of the value's line, or None inside a container kept on one line."""
        if type(old) is type(new) and span.children:
            rewrite = self._members if type(old) is dict else self._items
            return self._enclose(span, rewrite(span, old, new, self._inner_margin(span)))
        if self._judge.matches(old, new):
            return self._text[span.start : span.end]
        return self._fresh(new, margin)

    def _members(self, span: Span, old: dict[str, Any], new: dict[str, Any], margin: str | None) -> list[_Entry]:
        entries: list[_Entry] = []
        for child in span.children:
            key = child.key
            if key in new:
                value = self._rewrite(child, old[key], new[key], margin)
                entries.append((self._text[child.lead : child.start] + value, child))
        # Under subset, an object that has lost every key would go on to match anything.
        if not (self._judge.rules.subset and entries):
            colon = self._first_colon(span.children) or self._colon
            entries += [
                (dump_json(key) + colon + self._fresh(value, margin), None)
                for key, value in new.items()
                if key not in old
            ]
        return entries

    def _items(self, span: Span, old: list[Any], new: list[Any], margin: str | None) -> list[_Entry]:
        pairs = align(old, new, self._judge)
        olds = {counterpart: index for index, counterpart in pairs.items()}
        order: Iterable[int] = range(len(new))
        if self._judge.rules.unordered:
            order = [pairs[index] for index in sorted(pairs)] + unpaired(pairs, old, new)[1]
        entries: list[_Entry] = []
        for place in order:
            if place in olds:
                child = span.children[olds[place]]
                entries.append((self._rewrite(child, old[olds[place]], new[place], margin), child))
            else:
                entries.append((self._fresh(new[place], margin), None))
        return entries

    def _enclose(self, span: Span, entries: list[_Entry]) -> str:
        """Put the entries between the container's own brackets, commas and white space."""
        text, children = self._text, span.children
        if not entries:
            return text[span.start] + text[span.end - 1]
        opening = text[span.start : children[0].lead]
        commas = {after.lead: text[before.end : after.lead] for before, after in pairwise(children)}
        usual = commas.get(children[-1].lead) or "," + (opening[1:] or self._colon.partition(":")[2])
        parts = [opening, entries[0][0]]
        for entry, child in entries[1:]:
            parts += [commas.get(child.lead, usual) if child else usual, entry]
        return "".join(parts) + text[children[-1].end : span.end]

    def _inner_margin(self, span: Span) -> str | None:
        children = span.children
        opening = self._text[span.start + 1 : children[0].lead]
        last_gap = self._text[children[-2].end : children[-1].lead] if len(children) > 1 else opening
        for gap in (last_gap, opening):
            line_start = max(gap.rfind("\n"), gap.rfind("\r"))
            if line_start >= 0:
                return gap[line_start + 1 :].partition(",")[0]
        return None

    def _fresh(self, value: Any, margin: str | None) -> str:
        value = mapped(value, self._judge.rules.escaped)
        if margin is not None and self._indent is not None:
            return dump_json(value, indent=self._indent).replace("\n", self._newline + margin)
        if self._colon == ":":
            return dump_json(value)
        return dump_json(value, indent="").replace(",\n", ", ").replace("\n", "")

    def _first_colon(self, spans: list[Span]) -> str | None:
        for span in spans:
            if span.key_end:
                return self._text[span.key_end : span.start]
            if colon := self._first_colon(span.children):
                return colon
        return None


def align(old: list[Any], new: list[Any], judge: Judge) -> dict[int, int]:
    """Which item of a changed array each old item has become, so that an update leaves its patterns with it.

    From old index to new index. An item that is left out was removed, or added.
    """
    rules = judge.rules
    if not (rules.subset or rules.is_tolerant or any(rules.pattern(value) for _, _, value in _leaves(old))):
        # The old items hold nothing that the new ones do not say as well.
        return judge.counterparts(old, new)
    pairs: dict[int, int] = {}
    if rules.unordered:
        pairs = judge.pair(old, new)
    elif len(old) == len(new):
        pairs = {index: index for index, item in enumerate(old) if judge.matches(item, new[index])}
    _pair_by_telling_values(pairs, old, new, rules)
    left_old, left_new = unpaired(pairs, old, new)
    if left_old != left_new:
        matching = judge.pair([old[index] for index in left_old], [new[index] for index in left_new])
        pairs.update((left_old[first], left_new[second]) for first, second in matching.items())
    if rules.unordered:
        pairs.update(zip(*unpaired(pairs, old, new), strict=False))
    else:
        _pair_by_place(pairs, old, new)
    return pairs


def _pair_by_telling_values(pairs: dict[int, int], old: list[Any], new: list[Any], rules: Rules) -> None:
    """A literal that only one item has on each side, such as a name, tells that the two are the same item."""
    left_old, left_new = unpaired(pairs, old, new)
    owners = _sole_owners(new, left_new)
    votes: Counter[tuple[int, int]] = Counter()
    for leaf, index in _sole_owners(old, left_old).items():
        if leaf in owners and not rules.pattern(leaf[2]):
            # A number may be only the item's rank, which passes to its neighbour.
            votes[index, owners[leaf]] += 2 if leaf[1] is str else 1
    taken = set()
    for (index, counterpart), _ in votes.most_common():
        if index not in pairs and counterpart not in taken:
            pairs[index] = counterpart
            taken.add(counterpart)


def _sole_owners(items: list[Any], indexes: list[int]) -> dict[_Leaf, int]:
    owners: dict[_Leaf, int] = {}
    shared = set()
    for index in indexes:
        for leaf in _leaves(items[index]):
            if owners.setdefault(leaf, index) != index:
                shared.add(leaf)
    return {leaf: index for leaf, index in owners.items() if leaf not in shared}


def _leaves(value: Any) -> Iterator[_Leaf]:
    pending: list[tuple[tuple[str, ...], Any]] = [((), value)]
    while pending:
        keys, value = pending.pop()
        if type(value) is dict:
            pending += [((*keys, key), child) for key, child in value.items()]
        elif type(value) is list:
            pending += [(keys, child) for child in value]
        else:
            yield keys, type(value), value


def _pair_by_place(pairs: dict[int, int], old: list[Any], new: list[Any]) -> None:
    """Items that are left over go together, in order, where they follow the same item."""
    old_after: defaultdict[int, list[int]] = defaultdict(list)
    new_after: defaultdict[int, list[int]] = defaultdict(list)
    previous = -1
    for index in range(len(old)):
        if index in pairs:
            previous = pairs[index]
        else:
            old_after[previous].append(index)
    taken = set(pairs.values())
    previous = -1
    for index in range(len(new)):
        if index in taken:
            previous = index
        else:
            new_after[previous].append(index)
    for previous, indexes in old_after.items():
        pairs.update(zip(indexes, new_after[previous], strict=False))
