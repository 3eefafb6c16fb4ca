"""`assay run --watch`: waiting for saves, and starting a round for them."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import watchfiles

from assay.api.options import COLOURS
from assay.files.paths import from_here, within
from assay.files.terminal import Styler, in_brief
from assay.model.problems import AssayError
from assay.process.interrupts import catching_signals
from assay.project.config import WORKSPACE_NAME, find_root
from assay.report.files import CDASH, written_globs
from assay.watch.changes import ChangeFilter, FeedbackLoopGuard
from assay.watch.iterations import Watched, WatchIteration
from assay.workspace.layout import VIEW_NAME

_LATER_ROUNDS = {"only": "changed", "wipe": False, "cached": False, "tag": None}
_QUIET_MS = 100


def keep_watch(paths: Sequence[Any], given: Mapping[str, Any], moved: bool) -> int:
    if given.get("update"):
        raise AssayError("--watch with --update would record every mistake as expected", help="update in a run apart")
    root = os.path.realpath(find_root(paths))
    folders = [root]
    for path in map(os.path.realpath, filter(os.path.exists, paths)):
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        if not within(path, root) and folder not in folders:
            folders.append(folder)
    outputs = [given.get("workspace") or os.path.join(root, WORKSPACE_NAME), given.get("archive")]
    outputs.append(os.path.join(root, VIEW_NAME))
    reports = given.get("reports", ())
    outputs += [path for kind, path in reports if kind != CDASH]
    change_filter = ChangeFilter(folders, [os.path.realpath(path) for path in outputs if path], written_globs(reports))
    guard = FeedbackLoopGuard(root)
    styler = Styler(sys.stderr, COLOURS.get(given.get("color", "auto")))

    def say(text: str, *styles: str) -> None:
        print(styler(text, *styles), file=sys.stderr, flush=True)

    with catching_signals() as signals:
        changes = _changes(folders)
        # The watcher starts with its first batch, and must be at work before the first round is.
        next(changes)
        watched = Watched()
        while not signals:
            outcome = WatchIteration(paths, given, moved, watched).run_in_subprocess(signals)
            watched = outcome or watched
            given = {**given, **_LATER_ROUNDS}
            guard.round_ended(watched.paths)
            meanwhile = change_filter.among(*next(changes), watched.paths)
            saves = guard.saves(meanwhile, just_ended=True)
            if echoed := meanwhile - saves:
                say(f"Not rerunning for {_named(echoed)}, which the runs seem to write.", "yellow")
                say("  help: if that was a save, save again; if not, have git ignore it", "dim")
            if not (saves or signals):
                say("Watching for changes. Ctrl-C ends.", "dim")
            while not (saves or signals):
                saves = guard.saves(change_filter.among(*next(changes), watched.paths), just_ended=False)
            if not signals:
                say(f"\nChanged: {_named(saves)}", "cyan", "bold")
    return 128 + signals[0]


def _changes(folders: Sequence[str]) -> Iterator[tuple[set[str], set[str]]]:
    """Batches of the paths that changed, each with those that were added. A quiet moment gives an empty one."""
    try:
        for batch in watchfiles.watch(
            *folders, watch_filter=None, rust_timeout=_QUIET_MS, yield_on_timeout=True, ignore_permission_denied=True
        ):
            yield {path for _, path in batch}, {path for change, path in batch if change is watchfiles.Change.added}
    except (OSError, RuntimeError) as error:
        remedy = "raise the sysctl fs.inotify.max_user_watches, or set WATCHFILES_FORCE_POLLING=1"
        raise AssayError(f"cannot watch for changes: {error}", help=remedy) from None


def _named(paths: Collection[str]) -> str:
    return in_brief(sorted(map(from_here, paths)))
