"""DEPENDS and the fixture properties, as dependencies."""

from collections import defaultdict
from collections.abc import Sequence

from assay import ALWAYS, WHEN_GOOD, DependsOn, Link, Status
from assay.formats.ctest.listing import Test

_SET_UP = (*WHEN_GOOD, Status.SKIP)


class Links:
    def __init__(self, tests: Sequence[Test], ids: Sequence[str]) -> None:
        self._ids = {test.number: identity for test, identity in zip(tests, ids, strict=True)}
        self._first_named = {test.name: test for test in reversed(tests)}
        self._setups: defaultdict[str, list[Test]] = defaultdict(list)
        self._users: defaultdict[str, list[Test]] = defaultdict(list)
        for test in tests:
            if not test.properties.get("DISABLED"):
                for fixture in test.properties.get("FIXTURES_SETUP", ()):
                    self._setups[fixture].append(test)
                for fixture in test.properties.get("FIXTURES_REQUIRED", ()):
                    self._users[fixture].append(test)

    def of(self, test: Test) -> list[DependsOn]:
        required, cleaned = (test.properties.get(name, ()) for name in ("FIXTURES_REQUIRED", "FIXTURES_CLEANUP"))
        links = [(setup.number, Link.SETUP) for fixture in required for setup in self._setups[fixture]]
        links += [(user.number, Link.CLEANUP) for fixture in cleaned for user in self._users[fixture]]
        linked = {number for number, _ in links}
        earlier = [setup for fixture in cleaned for setup in self._setups[fixture] if setup is not test]
        links += [(other.number, Link.AFTER) for other in earlier + self._earlier(test) if other.number not in linked]
        return [
            DependsOn(self._ids[number], _SET_UP if link is Link.SETUP else ALWAYS, link=link)
            for number, link in dict.fromkeys(links)
        ]

    def _earlier(self, test: Test) -> list[Test]:
        """A name that is no test's means nothing to ctest. A disabled test still keeps its neighbours in order."""
        found: dict[int, Test] = {}
        pending = [test]
        for current in pending:
            for name in current.properties.get("DEPENDS", ()):
                if (other := self._first_named.get(name)) and other.number not in found:
                    found[other.number] = other
                    pending += [other] if other.properties.get("DISABLED") else []
        return [other for other in found.values() if not other.properties.get("DISABLED")]
