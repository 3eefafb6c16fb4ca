"""Which tests wait for which, which start first, and how many of a tree run at once."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Sequence

from assay import ALWAYS, WHEN_GOOD, AssayError, DependsOn, Link, Quota, Request, Status, UnresolvedSpec
from assay.formats.ctest.environment import processors_of
from assay.formats.ctest.listing import ListedTest
from assay.formats.ctest.options import INVOCATION

_SET_UP = (*WHEN_GOOD, Status.SKIP)


class DependencyFinder:
    """DEPENDS and the fixture properties, as dependencies."""

    def __init__(self, tests: Sequence[ListedTest], ids: Sequence[str]) -> None:
        self._ids = {test.number: identity for test, identity in zip(tests, ids, strict=True)}
        self._first_named = {test.name: test for test in reversed(tests)}
        self._setups: defaultdict[str, list[ListedTest]] = defaultdict(list)
        self._users: defaultdict[str, list[ListedTest]] = defaultdict(list)
        for test in tests:
            if not test.properties.get("DISABLED"):
                for fixture in test.properties.get("FIXTURES_SETUP", ()):
                    self._setups[fixture].append(test)
                for fixture in test.properties.get("FIXTURES_REQUIRED", ()):
                    self._users[fixture].append(test)

    def of(self, test: ListedTest) -> list[DependsOn]:
        required = test.properties.get("FIXTURES_REQUIRED", ())
        cleaned = test.properties.get("FIXTURES_CLEANUP", ())
        links = [(setup.number, Link.SETUP) for fixture in required for setup in self._setups[fixture]]
        links += [(user.number, Link.CLEANUP) for fixture in cleaned for user in self._users[fixture]]
        linked = {number for number, _ in links}
        earlier = [setup for fixture in cleaned for setup in self._setups[fixture] if setup is not test]
        links += [(other.number, Link.AFTER) for other in earlier + self._earlier(test) if other.number not in linked]
        return [
            DependsOn(self._ids[number], _SET_UP if link is Link.SETUP else ALWAYS, link=link)
            for number, link in dict.fromkeys(links)
        ]

    def _earlier(self, test: ListedTest) -> list[ListedTest]:
        """A name that is no test's means nothing to ctest. A disabled test still keeps its neighbours in order."""
        found: dict[int, ListedTest] = {}
        pending = [test]
        for current in pending:
            for name in current.properties.get("DEPENDS", ()):
                other = self._first_named.get(name)
                if other and other.number not in found:
                    found[other.number] = other
                    if other.properties.get("DISABLED"):
                        pending.append(other)
        return [other for other in found.values() if not other.properties.get("DISABLED")]


def level_in_environment() -> int | None:
    """CTEST_PARALLEL_LEVEL. 0 is as many as there are cores."""
    text = os.environ.get("CTEST_PARALLEL_LEVEL", "").strip()
    if not text:
        return None
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise AssayError(f"CTEST_PARALLEL_LEVEL is {text!r}", help="give a whole number of tests to run at once")
    return int(text)


def _parallel_level(request: Request) -> int:
    if request.jobs_given:
        return request.jobs
    level = level_in_environment()
    if level is None:
        return 1
    return level or request.jobs


def put_in_order(tests: Sequence[ListedTest], specs: Sequence[UnresolvedSpec], tree: str, request: Request) -> None:
    """Give the specs of the tests that are to run their dependencies, their quota and their cost."""
    links = DependencyFinder(tests, [str(spec.id) for spec in specs])
    level = _parallel_level(request)
    invocation = request.option(INVOCATION)
    for test, spec in zip(tests, specs, strict=True):
        spec.depends_on = () if spec.mask else links.of(test)
        if any(wanted.pattern == spec.id for wanted in spec.depends_on):
            remedy = "look at its DEPENDS; and no test may require a fixture that it sets up or cleans up"
            raise AssayError(f"dependency cycle: {spec.name} -> {spec.name}", spec.path, help=remedy)
        spec.quota = Quota(f"ctest {tree}", level, min(max(processors_of(test) or 1, 1), level))
        spec.cost_s = test.properties.get("COST") or None
        if invocation and invocation.shuffled:
            spec.cost_s = random.random()

    ordered = _serial_order(specs)
    if level == 1:
        # Tests that have only ever run one at a time may rely on their order, so history must not change it.
        for rank, spec in enumerate(reversed(ordered), 1):
            spec.cost_s = float(rank)
    else:
        _pass_costs_to_dependencies(ordered)


def _serial_order(specs: Sequence[UnresolvedSpec]) -> list[UnresolvedSpec]:
    """As ctest has it: by COST, then as declared, and each test right after what it still waits for."""
    place = {spec.id: index for index, spec in enumerate(specs)}
    by_cost = sorted(range(len(specs)), key=lambda index: -(specs[index].cost_s or 0))
    ordered = []
    entered = set()
    stack = [(index, False) for index in reversed(by_cost)]
    while stack:
        index, is_ready = stack.pop()
        if is_ready:
            ordered.append(specs[index])
        elif index not in entered:
            entered.add(index)
            stack.append((index, True))
            earlier = [place[str(wanted.pattern)] for wanted in specs[index].depends_on]
            stack += [(other, False) for other in sorted(earlier, reverse=True)]
    return ordered


def _pass_costs_to_dependencies(ordered: Sequence[UnresolvedSpec]) -> None:
    """A long test can start early only if what it waits for does."""
    by_id = {spec.id: spec for spec in ordered}
    for spec in reversed(ordered):
        if spec.cost_s is None or spec.cost_s < 0:
            continue
        for wanted in spec.depends_on:
            earlier = by_id[str(wanted.pattern)]
            earlier.cost_s = max(earlier.cost_s or 0, spec.cost_s)
