"""Finding specs by id, name, alias or glob."""

import bisect
import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from assay.model.specs import ResolvedSpec, TestSpec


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
            positions = self._positions.get(word) or sorted({p for n in self._glob(word) for p in self._positions[n]})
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
