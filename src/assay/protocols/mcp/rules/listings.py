"""Rules that hold over all the pages of a list."""

from collections import Counter
from dataclasses import dataclass, field

from assay.protocols.mcp.protocol import LIST_KEYS, STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.conversation import Conversation, SentRequest, objects_at
from assay.protocols.mcp.rules.rule import must, should

_UNIQUE = "The text calls it a unique identifier, without a MUST or a SHOULD."
RULES = (
    must(
        id="tools/name-unique",
        summary="Each tool has a name, and no two have the same.",
        section="server/tools#tool",
        switch=None,
        only_warns_in_tests=True,
        note="This is a SHOULD from 2025-11-25, so a test only warns. Of two tools with one name, one is out of reach.",
    ),
    should(
        id="prompts/name-unique",
        summary="No two prompts have the same name.",
        section="server/prompts#prompt",
        note=_UNIQUE,
    ),
    should(
        id="resources/uri-unique",
        summary="No two resources have the same URI.",
        section="server/resources#resource",
        note=_UNIQUE,
    ),
    must(
        id="cache/same-scope",
        summary="All pages of a list have the same `cacheScope`.",
        section="server/utilities/caching#interaction-with-pagination",
        revisions=STATELESS_REVISIONS,
    ),
)

# Each list's rule, the key that tells its items apart, and the words for items that share it.
_IDENTITIES = {
    "tools/list": ("tools/name-unique", "name", "tools are named"),
    "prompts/list": ("prompts/name-unique", "name", "prompts are named"),
    "resources/list": ("resources/uri-unique", "uri", "resources have the URI"),
}


@dataclass(slots=True)
class _Pages:
    """The pages of one list that have been read in a row."""

    scope: object
    next_cursor: object = None
    seen: set[tuple[str, ...]] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)


class Listings:
    """Follows each list from page to page."""

    def __init__(self, talk: Conversation) -> None:
        self._talk = talk
        self._pages: dict[str, _Pages] = {}

    def page(self, request: SentRequest, result: Json) -> None:
        talk, method = self._talk, request.method
        cursor, scope = request.params.get("cursor"), result.get("cacheScope")
        pages = self._pages.get(method)
        if pages is None or cursor is None or cursor != pages.next_cursor:
            pages = self._pages[method] = _Pages(scope)
        elif scope and pages.scope:
            problem = f"the pages of {method} have the cacheScope {talk.quote(pages.scope)} and {talk.quote(scope)}"
            talk.require("cache/same-scope", scope == pages.scope, problem)
        pages.next_cursor = result.get("nextCursor")
        if method in _IDENTITIES:
            self._judge_identities(method, pages, objects_at(result, LIST_KEYS[method]))

    def _judge_identities(self, method: str, pages: _Pages, items: list[Json]) -> None:
        rule_id, key, words = _IDENTITIES[method]
        names = tuple(item[key] for item in items if type(item.get(key)) is str)
        # A page that comes again is a fault of the pagination.
        if not names or names in pages.seen:
            return
        pages.seen.add(names)
        pages.counts.update(names)
        talk = self._talk
        talk.judge(rule_id, "a tool has no name" if method == "tools/list" and "" in names else None)
        for name in dict.fromkeys(names):
            if pages.counts[name] > 1:
                talk.judge(rule_id, f"{pages.counts[name]} {words} {talk.quote(name)}")
