"""Which of a server's tools no test called."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from assay import CaseFinished, Event, RunEnding

if TYPE_CHECKING:
    from assay import Session

# A server's label and a target's name.
_Place = tuple[str, str | None]


def watch(session: Session) -> None:
    """At the end of the run, add a note for each server and target that has such tools."""
    listed: defaultdict[_Place, set[str]] = defaultdict(set)
    called: defaultdict[_Place, set[str]] = defaultdict(set)

    def listen(event: Event) -> None:
        if isinstance(event, CaseFinished) and (tools := event.result.details.get("tools")):
            place = tools["server"], event.result.target
            listed[place].update(tools.get("listed", ()))
            called[place].update(tools.get("called", ()))
        elif isinstance(event, RunEnding):
            for place in sorted(listed, key=lambda place: (place[0], place[1] or "")):
                if uncalled := listed[place] - called[place]:
                    session.note(_note(place, uncalled, len(listed[place])))

    session.subscribe(listen)


def _note(place: _Place, uncalled: set[str], total: int) -> str:
    server, target = place
    label = server if target is None else f"{server} [{target}]"
    return f"{label}: no test called {len(uncalled)} of {total} tools: {', '.join(sorted(uncalled))}"
