"""What takes the cases of all files to decide: `canaryconf.py`'s links, directories, and placeholders."""

import hashlib
import os
from collections.abc import Mapping, Sequence

from assay import ALWAYS, DependsOn, Link, ResolvedSpec
from assay.files.paths import absolute, within
from assay.formats.canary.constants import CANARY_FORMATS, CONF_FILE, CONF_SETUP, CONF_TEARDOWN

_LONGEST_NAME_BYTES = 240
_KEPT_CHARACTERS = 50


def link_conf_files(specs: Sequence[ResolvedSpec]) -> None:
    """Put the set-up of each `canaryconf.py` before the cases at or below its folder, and its teardown after them."""
    hooks: dict[str, dict[str, ResolvedSpec]] = {}
    for spec in specs:
        if "function" in spec.draft.settings and spec.suite.path.lower().endswith(CONF_FILE):
            hooks.setdefault(_folder(spec), {})[spec.draft.settings["function"]] = spec
    if not hooks:
        return
    below: dict[str, list[ResolvedSpec]] = {folder: [] for folder in hooks}
    folders_above: dict[str, list[str]] = {}
    for spec in specs:
        if spec.suite.format not in CANARY_FORMATS:
            continue
        if spec.suite.path not in folders_above:
            folders_above[spec.suite.path] = [folder for folder in hooks if within(_folder(spec), folder)]
        for folder in folders_above[spec.suite.path]:
            below[folder].append(spec)
    for folder, own in hooks.items():
        _link_conf_file(own, below[folder])


def _link_conf_file(own: Mapping[str, ResolvedSpec], below: Sequence[ResolvedSpec]) -> None:
    """`own` has the file's cases by their functions' names. They are among those `below`."""
    governed = [spec for spec in below if spec not in own.values()]
    if all(spec.mask or "function" in spec.draft.settings for spec in governed):
        for spec in own.values():
            spec.mask = "no case at or below its folder is to run"
        return
    inputs = [path for hook in own.values() for path in hook.draft.inputs]
    for spec in governed:
        # A case without inputs never counts as unchanged, and must stay so.
        if spec.draft.inputs:
            spec.draft.inputs = tuple(dict.fromkeys((*spec.draft.inputs, *inputs)))
    if setup := own.get(CONF_SETUP):
        needed = [DependsOn(setup.id, link=Link.SETUP)]
        for spec in governed:
            _add_dependencies(spec, needed)
    if teardown := own.get(CONF_TEARDOWN):
        earlier = [DependsOn(spec.id, ALWAYS, link=Link.CLEANUP) for spec in below if spec is not teardown]
        _add_dependencies(teardown, earlier)


def _folder(spec: ResolvedSpec) -> str:
    # Any root will do: folders are only compared with each other.
    return os.path.dirname(absolute(spec.suite.path, "/\0"))


def _add_dependencies(spec: ResolvedSpec, links: Sequence[DependsOn]) -> None:
    spec.draft.depends_on = tuple(dict.fromkeys((*spec.draft.depends_on, *links)))


def shorten_long_names(specs: Sequence[ResolvedSpec]) -> None:
    """Shorten the cases' directories, since a case's name may be longer than a folder's can be."""
    for spec in specs:
        directory = spec.draft.directory or ""
        if len(directory) > _KEPT_CHARACTERS and spec.suite.format in CANARY_FORMATS:
            spec.draft.directory = "/".join(map(_shortened, directory.split("/")))


def keep_clear_of_assets(specs: Sequence[ResolvedSpec]) -> None:
    """Move a case aside if another's directory would lie in what it links or copies, and so in the user's folder."""
    staging = [spec.draft for spec in specs if spec.suite.format in CANARY_FORMATS and "assets" in spec.draft.settings]
    if not staging:
        return
    drafts = [spec.draft for spec in specs if spec.draft.directory]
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
        folder = _rooted(draft.directory)
        if folder in clashing:
            draft.directory = f"{folder[1:]}.case"


def _rooted(directory: str | None) -> str:
    return os.path.normpath("/" + str(directory).lstrip("/"))


def _shortened(name: str) -> str:
    if len(os.fsencode(name)) <= _LONGEST_NAME_BYTES:
        return name
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()
    return f"{name[:_KEPT_CHARACTERS]}-{digest[:12]}"


def mark_placeholders(specs: Sequence[ResolvedSpec]) -> None:
    """A `.pyt` file that another script depends on may be blank: it is then there only to be named."""
    for spec in specs:
        if spec.suite.format == "pyt" and spec.draft.settings.get("bare"):
            links = (link for other in spec.downstream for wanted, link in other.upstream if wanted is spec)
            if any(link.link is Link.NEEDS for link in links):
                spec.draft.settings = {**spec.draft.settings, "placeholder": True}
