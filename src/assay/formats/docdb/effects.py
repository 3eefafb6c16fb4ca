"""What a suite's requests may change, and what they may see. Whatever is not known here is taken to write."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_SEE_NO_DATA = frozenset({"ping", "hello", "isMaster", "ismaster", "buildInfo", "buildinfo"})
_READ = _SEE_NO_DATA | {"find", "aggregate", "count", "distinct", "listCollections", "listIndexes"}
_WRITE_DOCUMENTS = frozenset({"insert", "update", "delete", "findAndModify", "findandmodify"})
_WRITING_STAGES = frozenset({"$out", "$merge"})
_SEE_THE_SERVER = frozenset(
    {"currentOp", "$currentOp", "serverStatus", "listDatabases", "top", "$listLocalSessions", "$listSessions"}
)
_SEE_HISTORY = frozenset(
    {"showRecordId", "recordId", "collStats", "$collStats", "dbStats", "$indexStats", "$planCacheStats", "explain"}
    | {"validate", "dataSize"}
)


class Effects(NamedTuple):
    rewritten: frozenset[str]
    """The collections whose documents it may change."""
    changes_more: bool
    """It may also change indexes, options, or which collections there are."""
    sees_history: bool
    """It could tell a collection that has been used from a new one."""
    sees_the_server: bool
    words: frozenset[str] | None
    """Every text by which it could name a collection. None if it may look at them all."""
    makes_users: bool
    uses_transactions: bool

    def needs(self, collection: str) -> bool:
        return self.words is None or collection in self.words

    def through_views(self, options: Mapping[str, dict[str, Any]]) -> "Effects":
        """Also needing what the views that it needs are made from. `options` are each collection's."""
        if self.words is None:
            return self
        views = [own for name, own in options.items() if "viewOn" in own and self.needs(name)]
        words = self.words.union(_texts(views))
        return self if words == self.words else self._replace(words=words).through_views(options)

    @property
    def only_reads(self) -> bool:
        """No case can depend on what an earlier one left in the server."""
        return not (self.rewritten or self.changes_more or self.uses_transactions)


def effects_of(requests: Sequence[dict[str, Any]], database: str) -> Effects:
    rewritten: set[str] = set()
    words: set[str] = set()
    changes_more = elsewhere = sees_all = False
    for request in requests:
        command, subject = next(iter(request.items()))
        own = set(_texts([request]))
        words |= own
        if command in _SEE_NO_DATA:
            continue
        is_ours = request.get("$db") == database
        elsewhere |= not is_ours
        sees_all |= is_ours and not isinstance(subject, str)
        if command in _WRITE_DOCUMENTS and is_ours and isinstance(subject, str):
            rewritten.add(subject)
        elif command not in _READ or own & _WRITING_STAGES:
            changes_more = True
    words |= {word.removeprefix(f"{database}.") for word in words}
    return Effects(
        rewritten=frozenset(rewritten),
        changes_more=changes_more,
        sees_history=bool(words & _SEE_HISTORY),
        sees_the_server=elsewhere or bool(words & _SEE_THE_SERVER),
        words=None if sees_all else frozenset(words),
        makes_users=bool(words & {"createUser", "createRole"}),
        uses_transactions="txnNumber" in words,
    )


def _texts(values: Iterable[Any]) -> Iterator[str]:
    """Field names and strings, at every depth."""
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from value
            yield from _texts(value.values())
        elif isinstance(value, list):
            yield from _texts(value)
