"""Choosing where a case works."""

import hashlib
import os
from collections.abc import Sequence

from assay import ResolvedSpec
from assay.formats.canary.scripts import CANARY_FORMATS

_LONGEST_NAME_BYTES = 240
_KEPT_CHARACTERS = 50


def shorten_long_names(specs: Sequence[ResolvedSpec]) -> None:
    """A case's name may be longer than a folder's can be."""
    for spec in specs:
        if spec.draft.directory and spec.suite.format in CANARY_FORMATS:
            spec.draft.directory = "/".join(map(_shortened, spec.draft.directory.split("/")))


def keep_clear_of_assets(specs: Sequence[ResolvedSpec]) -> None:
    """Move a case aside if another's directory would lie in what it links or copies, and so in the user's folder."""
    drafts = [spec.draft for spec in specs if spec.draft.directory]
    staging = [spec.draft for spec in specs if spec.suite.format in CANARY_FORMATS and "assets" in spec.draft.settings]
    if not staging:
        return
    taken = set()
    for draft in drafts:
        folder = _rooted(draft.directory)
        while folder not in taken:
            taken.add(folder)
            folder = os.path.dirname(folder)
    clashing = set()
    for draft in staging:
        folder = _rooted(draft.directory)
        if any(os.path.join(folder, name) in taken for _, _, name in draft.settings["assets"]):
            clashing.add(folder)
    # Stages, and cases with one execution_path, go on sharing their directory.
    for draft in drafts:
        if (folder := _rooted(draft.directory)) in clashing:
            draft.directory = f"{folder[1:]}.case"


def _rooted(directory: str | None) -> str:
    return os.path.normpath("/" + str(directory).lstrip("/"))


def _shortened(name: str) -> str:
    if len(os.fsencode(name)) <= _LONGEST_NAME_BYTES:
        return name
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()
    return f"{name[:_KEPT_CHARACTERS]}-{digest[:12]}"
