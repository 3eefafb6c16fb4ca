"""A scenario's proposals in the HTML report."""

import os
from pathlib import Path

from assay import Attachments
from assay.compare import png
from assay.formats.desktop.evidence import previews, proposal_text
from assay.formats.desktop.outcome import ScenarioOutcome

_MOST_PICTURE_BYTES = 512 << 10


def attach_proposals(
    evidence: Attachments, outcome: ScenarioOutcome, folder: str, root: str, *, with_pictures: bool
) -> None:
    """After the evidence in `folder` and the baselines have been written."""
    if not outcome.proposals:
        return
    evidence.add_text("Proposals", f"Accept or reject them with `assay desktop review`; {outcome.proposals[0].trial}.")
    room = _MOST_PICTURE_BYTES if with_pictures else 0
    for proposal in outcome.proposals:
        title = f"Proposal {proposal_text.heading(proposal)}"
        caption = "\n".join(proposal_text.details(proposal, os.path.relpath(folder, root)))
        # A baseline is what would be accepted, so it goes before the pictures of the desktop.
        paths = [Path(root, path) for path in proposal.baselines[:1]]
        paths = paths or [Path(folder, name) for name in proposal.pictures]
        shown = [path for path in paths if room > 0 and path.is_file()]
        images = [previews.thumbnail_of(png.decode(path.read_bytes())) for path in shown]
        room -= sum(map(len, images))
        if len(images) == 2:
            evidence.add_pair(title, images[0], images[1], caption=caption)
        elif images:
            evidence.add_image(title, images[0], caption=caption)
        else:
            evidence.add_text(title, caption)
