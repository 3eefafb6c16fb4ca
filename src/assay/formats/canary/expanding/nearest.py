"""What a `.vvt` file's dependency means: the nearest cases that its pattern matches."""

import dataclasses
import fnmatch
import glob
import os
from collections.abc import Callable, Sequence

from assay import Link, ResolvedSpec, Status
from assay.formats.canary.dialect import CANARY, VVTEST

Find = Callable[[str], list[ResolvedSpec]]


def find_nearest(spec: ResolvedSpec, word: str, find: Find) -> list[ResolvedSpec]:
    """From the file's folder, else below it, else from the top, else by the end of a name."""
    dialect = spec.draft.settings.get("dialect", CANARY)
    folder = glob.escape(_folder(spec))

    def named(pattern: str) -> list[ResolvedSpec]:
        candidates = dict.fromkeys(find(pattern) + (find(f"{pattern}.*") if dialect == CANARY else []))
        return [one for one in candidates if fnmatch.filter(_names(one, dialect), pattern)]

    searches = [
        (named, os.path.normpath(os.path.join(folder, word))),
        (named, os.path.join(folder, "*", word)),
        (find if dialect == CANARY else named, word),
        (named, f"*{word}"),
    ]
    for search, pattern in searches:
        if found := [one for one in search(pattern) if one is not spec]:
            return _last_stages(found)
    return []


def _folder(spec: ResolvedSpec) -> str:
    return os.path.dirname(str(spec.draft.settings.get("file_path", "")))


def _names(spec: ResolvedSpec, dialect: str) -> list[str]:
    settings = spec.draft.settings
    names = [spec.name]
    if "stage" in settings:
        names.append(spec.draft.aliases[-1])
    if dialect == CANARY and "family" in settings:
        names.append(os.path.join(_folder(spec), settings["family"]))
    return names


def _last_stages(found: Sequence[ResolvedSpec]) -> list[ResolvedSpec]:
    """The last stage, if it is among them, stands for the earlier ones."""

    def is_last(spec: ResolvedSpec) -> bool:
        settings = spec.draft.settings
        return "stage" in settings and settings["stage"] + 1 == settings["stages"]

    finished = {spec.draft.group for spec in found if is_last(spec)}
    return [spec for spec in found if is_last(spec) or spec.draft.group not in finished]


def release_from_masked(specs: Sequence[ResolvedSpec]) -> None:
    """Under vvtest a masked case counts as skipped, so a case that accepts that result runs without it."""
    for spec in specs:
        if spec.upstream and spec.draft.settings.get("dialect") == VVTEST:
            spec.upstream = [
                (other, dataclasses.replace(link, link=Link.AFTER))
                if other.mask and Status.SKIP in link.accepts
                else (other, link)
                for other, link in spec.upstream
            ]
