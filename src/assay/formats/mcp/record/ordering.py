"""Which of a session's calls become steps, in what order, and which of them run together."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from assay.formats.mcp.outcomes import StepOutcome, objects_in
from assay.formats.mcp.record.traffic import Message, RecordedCall
from assay.protocols.mcp.client import without_era_fields
from assay.protocols.mcp.protocol import LIST_KEYS


class Exchange(NamedTuple):
    """A call and how it ended. One that was cancelled has no outcome."""

    call: RecordedCall
    outcome: StepOutcome | None


def replayable(calls: Sequence[RecordedCall], warn: Callable[[str], None]) -> list[Exchange]:
    """The calls that become steps, in the order of their ends. A listing's pages are one, if all were read."""
    exchanges = []
    pages: dict[tuple[str, str], list[Message]] = {}
    for call in calls:
        if call.is_cancelled:
            # Cancelled at once, it would reach its question in some runs and not in others.
            if call.was_asked:
                warn(f"a {call.method} request was cancelled after the server had asked something, and is left out")
            elif call.method not in LIST_KEYS:
                exchanges.append(Exchange(call, None))
            continue
        if call.reply is None:
            warn(f"a {call.method} request got no reply, and is left out")
            continue
        result = call.reply.get("result")
        result = without_era_fields(result) if isinstance(result, dict) else None
        outcome = StepOutcome(result, call.reply.get("error"))
        if call.method in LIST_KEYS and not outcome.failed:
            cursor = call.params.get("cursor")
            items = pages.pop((call.method, repr(cursor)), None) if cursor else []
            if items is None:
                continue
            items += objects_in(outcome.result.get(LIST_KEYS[call.method]))
            if following := outcome.result.get("nextCursor"):
                pages[call.method, repr(following)] = items
                continue
            call, outcome = dataclasses.replace(call, params={}), StepOutcome({}, items=items)
        exchanges.append(Exchange(call, outcome))
    return sorted(exchanges, key=lambda exchange: exchange.call.ended)


def in_groups(exchanges: Sequence[Exchange]) -> list[list[Exchange]]:
    """A call that a later one overtook may have been waiting for it, so the two are sent together again."""
    groups: list[list[Exchange]] = []
    for exchange in exchanges:
        group = groups[-1] if groups else []
        was_overtaken = bool(group) and exchange.call.sent < group[-1].call.sent
        if was_overtaken and all(map(_can_overlap, (exchange, group[0]))):
            group.append(exchange)
            group.sort(key=lambda member: member.call.sent)
        else:
            groups.append([exchange])
    return groups


def _can_overlap(exchange: Exchange) -> bool:
    return exchange.outcome is not None and exchange.outcome.items is None
