"""Linking specs into a graph by their names, and masking what cannot be part of it."""

import bisect
import dataclasses
import fnmatch
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, cached_property
from hashlib import blake2b

from assay.model.problems import Problem, suggestion
from assay.model.specs import Dependency, DependsOn, Link, ResolvedSpec, TestSpec
from assay.plan.loading import Loaded

# Comparing a mistyped name with every other is for a few mistakes, not for thousands.
_MOST_SUGGESTIONS = 10
_STRONGEST_FIRST = (Link.SETUP, Link.NEEDS, Link.CLEANUP, Link.AFTER)


class Graph:
    """The resolved specs. One that is in error is masked, and has an entry in `errors`."""

    def __init__(self, loaded: Iterable[Loaded]) -> None:
        self.errors: list[tuple[ResolvedSpec, Problem]] = []
        self.needs_whole_tree = False
        by_name: dict[str, ResolvedSpec] = {}
        by_id: dict[str, ResolvedSpec] = {}
        for suite, drafts, _, _ in loaded:
            prefix = f"{suite.format}\0{suite.path}\0"
            for draft in drafts:
                name = draft.name
                identity = draft.id or blake2b(os.fsencode(prefix + name), digest_size=16).hexdigest()
                spec = ResolvedSpec(identity, suite, draft, draft.mask, [], [])
                if twin := by_name.get(name) or by_id.get(identity):
                    self._refuse_twins(spec, twin)
                else:
                    by_name[name] = by_id[identity] = spec
        self.specs = list(by_id.values())

    def link(self) -> None:
        if linked := [spec for spec in self.specs if spec.draft.depends_on]:
            index = NameIndex(self.specs)
            for spec in linked:
                for wanted in dict.fromkeys(spec.draft.depends_on):
                    self._link(spec, wanted, index)
                self._join_repeats(spec)
            self._break_cycles()

    def _refuse_twins(self, spec: ResolvedSpec, twin: ResolvedSpec) -> None:
        path, other = spec.suite.path, twin.suite.path
        clash = (
            f"are named {spec.name!r}" if twin.name == spec.name else f"have the same id, {twin.name} and {spec.name}"
        )
        if path == other:
            remedy = "give them names or parameter values that differ; a float counts to six digits"
            problem = Problem(f"two of its cases {clash}", path, spec.draft.line, help=remedy)
        else:
            message = f"two cases {clash}: one in {other} and one in {path}"
            problem = Problem(message, path, spec.draft.line, help="rename one of them")
        # Under both, since asking for the name finds only the first.
        self.errors += [(spec, problem), (twin, problem)]

    def _refuse(self, spec: ResolvedSpec, message: str, line: int | None, remedy: str) -> None:
        spec.mask = spec.mask or message
        self.errors.append((spec, Problem(message, spec.suite.path, line or spec.draft.line, help=remedy)))

    def _link(self, spec: ResolvedSpec, wanted: DependsOn, index: "NameIndex") -> None:
        words = (wanted.pattern,) if isinstance(wanted.pattern, str) else wanted.pattern
        pattern = " ".join(words)
        matches = (wanted.search(spec, word, index.find) if wanted.search else index.find(word) for word in words)
        found = list(dict.fromkeys(other for match in matches for other in match if other is not spec))
        # A better match may lie among the files that were not asked for.
        self.needs_whole_tree = self.needs_whole_tree or bool(wanted.search)
        count, expects = len(found), wanted.expects
        if {"+": count >= 1, "?": count <= 1, "*": True}.get(str(expects), count == expects):
            for other in found:
                shown = "" if pattern == other.id else pattern
                spec.upstream.append((other, Dependency(other.id, tuple(wanted.accepts), shown, wanted.link)))
        elif not spec.mask:
            self.needs_whole_tree = self.needs_whole_tree or count < (expects if isinstance(expects, int) else 1)
            remedy = "run `assay list` to see every name"
            if not count and len(self.errors) < _MOST_SUGGESTIONS:
                remedy = suggestion(words[0], index.names, remedy)
            wish = {"+": "at least 1", "?": "at most 1"}.get(str(expects), f"exactly {expects}")
            message = f"{spec.name} depends on {pattern!r}, which matches {count} cases, not {wish}"
            self._refuse(spec, message, wanted.line, "; ".join(filter(None, (remedy, wanted.hint))))

    def _join_repeats(self, spec: ResolvedSpec) -> None:
        """A case that several patterns match is one dependency, which must suit them all."""
        links: defaultdict[ResolvedSpec, list[Dependency]] = defaultdict(list)
        for other, dependency in spec.upstream:
            links[other].append(dependency)
        spec.upstream = []
        for other, repeats in links.items():
            joined = _joined(repeats)
            spec.upstream.append((other, joined))
            other.downstream.append(spec)
            if joined.link.is_needed and any(one.link is Link.CLEANUP for one in repeats):
                # No one kind of link means that each of the two brings the other along.
                spec.upstream.append((other, dataclasses.replace(joined, link=Link.CLEANUP)))
            if not joined.accepts and all(one.accepts for one in repeats):
                message = f"{spec.name} depends on {other.name} twice, and no result would suit both"
                self._refuse(spec, message, None, "narrow one of the patterns, or ask for the same result")

    def _break_cycles(self) -> None:
        # A group is scheduled as a whole, so it is one node here.
        def node(spec: ResolvedSpec) -> Hashable:
            return (spec.suite.path, spec.draft.group) if spec.draft.group else spec

        edges: defaultdict[Hashable, list[tuple[ResolvedSpec, ResolvedSpec]]] = defaultdict(list)
        for spec in self.specs:
            edges[node(spec)] += [(spec, other) for other, _ in spec.upstream]
        for cycle in _cycles(edges, node):
            names = [name for pair in cycle for name in (pair[0].name, pair[1].name)]
            shown = " -> ".join(name for index, name in enumerate(names) if not index or name != names[index - 1])
            grouped = any(spec.draft.group for spec, _ in cycle)
            remedy = "remove one of these dependencies" + ("; a group counts as one case" if grouped else "")
            first = cycle[0][0]
            self._refuse(first, f"dependency cycle: {shown}", first.draft.depends_on[0].line, remedy)
            for spec, _ in cycle:
                spec.mask = spec.mask or first.mask


def _joined(repeats: Sequence[Dependency]) -> Dependency:
    first, *others = repeats
    if not others:
        return first
    accepts = tuple(status for status in first.accepts if all(status in other.accepts for other in others))
    patterns = " ".join(dict.fromkeys(one.pattern for one in repeats if one.pattern))
    link = min((one.link for one in repeats), key=_STRONGEST_FIRST.index)
    return Dependency(first.id, accepts, patterns, link)


Edge = tuple[ResolvedSpec, ResolvedSpec]


def _cycles(edges: dict[Hashable, list[Edge]], node: Callable[[ResolvedSpec], Hashable]) -> Iterable[list[Edge]]:
    """Cycles of a depth-first search, such that every cycle of the graph has a masked member."""
    finished: set[Hashable] = set()
    for start in list(edges):
        if start in finished:
            continue
        depth_of = {start: 0}
        stack = [(start, iter(edges[start]))]
        trail: list[Edge] = []
        while stack:
            current, remaining = stack[-1]
            edge = next(remaining, None)
            if edge is None:
                finished.add(current)
                del depth_of[current], stack[-1], trail[-1:]
            elif (following := node(edge[1])) in depth_of:
                if not edge[0].mask:
                    yield [*trail[depth_of[following] :], edge]
            elif following not in finished:
                depth_of[following] = len(stack)
                stack.append((following, iter(edges[following])))
                trail.append(edge)


def spread_masks(specs: Sequence[ResolvedSpec]) -> None:
    """What needs a masked case is masked too."""
    needed = cache(lambda spec: {other for other, dependency in spec.upstream if dependency.link.is_needed})
    pending = [spec for spec in specs if spec.mask and spec.downstream]
    for spec in pending:
        for dependent in spec.downstream:
            if not dependent.mask and spec in needed(dependent):
                dependent.mask = f"depends on {spec.name}, which is masked"
                pending.append(dependent)


class NameIndex:
    def __init__(self, specs: Sequence[ResolvedSpec]) -> None:
        self._specs = specs
        self._by_id = {spec.id: spec for spec in specs}
        self._found: dict[str, list[ResolvedSpec]] = {}

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: defaultdict[str, list[int]] = defaultdict(list)
        for position, spec in enumerate(self._specs):
            for name in {spec.name, *spec.draft.aliases}:
                positions[name].append(position)
        return dict(positions)

    @cached_property
    def names(self) -> list[str]:
        return sorted(self._positions)

    def find(self, word: str) -> list[ResolvedSpec]:
        """In collection order. Only a word that is nobody's exact name counts as a glob."""
        if word in self._by_id:
            return [self._by_id[word]]
        if word not in self._found:
            names = [word] if word in self._positions else self._glob(word)
            positions = sorted({position for name in names for position in self._positions[name]})
            self._found[word] = [self._specs[position] for position in positions]
        return self._found[word]

    def _glob(self, pattern: str) -> list[str]:
        # Only names that begin with the pattern's literal start need trying.
        start = re.split(r"[*?[]", pattern, maxsplit=1)[0]
        if start == pattern:
            return []
        first, last = (bisect.bisect_left(self.names, bound) for bound in (start, start + "\U0010ffff"))
        return list(filter(re.compile(fnmatch.translate(pattern)).match, self.names[first:last]))


def with_shared_names(specs: Sequence[TestSpec]) -> set[str]:
    """The ids of the cases whose name, as an argument, would select other cases too."""
    uses = Counter(spec.name for spec in specs)
    for name in list(uses):
        while "/" in name:
            name = name.rpartition("/")[0]
            uses[name] += 1
    return {spec.id for spec in specs if uses[spec.name] > 1}
