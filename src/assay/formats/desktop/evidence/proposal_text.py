"""A proposal as its reviewer reads it. The terminal, result.md and the HTML report all show these lines."""

import os
from collections.abc import Mapping
from typing import Any

from assay.files.terminal import one_line
from assay.formats.desktop.outcome import Proposal

HELD_BEFORE = "already held before the steps"
HELD_WITHOUT = "still holds when the last action is left out"


def heading(proposal: Proposal) -> str:
    return one_line(f"{proposal.id}  {proposal.place}: {proposal.text}")


def details(proposal: Proposal, folder: str, root: str = "") -> list[str]:
    """The pictures are in `folder`, and the baselines below `root`."""
    rows = [("remark", "nothing is done or checked for this sentence")] if proposal.is_remark else []
    rows += [("call", call) for call in proposal.calls]
    for check in proposal.checks:
        rows.append(("check", check))
        rows += [("", f"! {mark}") for mark in marks_of(proposal, check)]
    rows += [("baseline", os.path.normpath(os.path.join(root, path))) for path in proposal.baselines]
    if proposal.refusal:
        rows.append(("invalid", proposal.refusal))
    if proposal.seen and not proposal.is_remark:
        rows.append(("seen", proposal.seen))
    rows += [("picture", os.path.join(folder, name)) for name in proposal.pictures]
    rows.append(("by", proposal.written_by))
    return [f"{label:<9}{one_line(text)}" for label, text in rows]


def marks_of(proposal: Proposal, check: str) -> list[str]:
    marked = {HELD_BEFORE: proposal.held_before, HELD_WITHOUT: proposal.held_without}
    return [mark for mark, checks in marked.items() if check in checks]


def from_document(document: Mapping[str, Any]) -> Proposal:
    """From one of result.json's `proposals`."""
    return Proposal(**{name: document[name] for name in Proposal._fields if name in document})
