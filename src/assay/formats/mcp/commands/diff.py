"""`assay mcp diff`: which changes between two servers or saved listings break clients."""

import dataclasses
import os
import sys
from collections.abc import Iterator

import click

from assay import AssayError
from assay.files.terminal import Styler, one_line
from assay.files.words import split_words
from assay.formats.mcp.commands.listing import listing_options
from assay.formats.mcp.commands.server_options import launch_of, reach_options, reach_parameters
from assay.formats.mcp.diff.changes import Change, Effect, changes_between
from assay.formats.mcp.listings import NOUNS, Listing, ask_server, listing_of, read_listing

_HEADINGS = {
    Effect.BREAKING: ("Breaks clients", "red"),
    Effect.ADDED: ("Added", "green"),
    Effect.OTHER: ("Other changes", "yellow"),
}


@click.command("diff")
@listing_options
@reach_parameters
@click.argument("old")
@click.argument("new")
def diff_command(old: str, new: str, protocol: str | None, timeout: float, **given: dict[str, str]) -> int:
    """Name the changes from OLD to NEW that break clients.

    Each is a saved listing, a snapshot file, a URL, a server's command in quotes, or a name in --host-config.
    No tool is called. Exits 1 if anything breaks.
    """
    before = _listing(old, "OLD", protocol, timeout, **given)
    after = _listing(new, "NEW", protocol, timeout, **given)
    for key, items in before.lists.items():
        if items and key not in after.lists:
            complaint = f"OLD has {NOUNS[key]}s, and NEW does not say whether they remain"
            raise AssayError(complaint, help="give the server itself, or save its listing with `assay mcp list`")
    if not any(before.lists.values()) and any(after.lists[key] for key in after.lists.keys() - before.lists.keys()):
        raise AssayError("OLD lists nothing to compare with", help="save a whole listing with `assay mcp list`")
    changes = list(changes_between(before, after))
    print("\n".join(_report_lines(changes, before, Styler(sys.stdout))))
    return 1 if any(change.effect is Effect.BREAKING for change in changes) else 0


def _listing(
    written: str, side: str, protocol: str | None, timeout_s: float, headers: dict[str, str], variables: dict[str, str]
) -> Listing:
    path, mark, test = written.partition(".json#")
    if written.lower().startswith(("http://", "https://")):
        launch = launch_of((written,), headers, {})
    elif mark:
        return read_listing(f"{path}.json", test)
    elif "host_config" in reach_options() and not written.endswith(".json"):
        launch = launch_of((written,), headers, variables)
    elif _is_file(written):
        return read_listing(written, None)
    else:
        launch = launch_of(_command(written, side), {}, variables)
    # A command or a URL may hold a secret, so a message names only its side.
    launch = dataclasses.replace(launch, startup_timeout_s=timeout_s)
    return listing_of(ask_server(launch, protocol, side), side)


def _is_file(written: str) -> bool:
    """A command may end in a JSON file too, as its last argument."""
    if os.path.exists(written):
        return written.endswith(".json") or not os.access(written, os.X_OK)
    return written.endswith(".json") and " " not in written


def _command(written: str, side: str) -> tuple[str, ...]:
    try:
        words = split_words(written)
    except ValueError as error:
        raise AssayError(f"its command cannot be split: {error}", side, help="write it as for a shell") from None
    if not words:
        raise AssayError("is empty", side, help="give a saved listing, a URL or a command")
    return tuple(words)


def _report_lines(changes: list[Change], old: Listing, styler: Styler) -> Iterator[str]:
    counts = []
    for effect, (heading, colour) in _HEADINGS.items():
        lines = [one_line(f"{change.subject}: {change.text}") for change in changes if change.effect is effect]
        counts.append(f"{len(lines)} {effect}")
        if lines:
            yield styler(heading, colour, "bold")
            yield from (f"  {line}" for line in lines)
            yield ""
    if unknown := [f"{noun}s" for key, noun in NOUNS.items() if key not in old.lists]:
        yield f"not compared, since OLD does not list them: {', '.join(unknown)}"
    yield ", ".join(counts)
