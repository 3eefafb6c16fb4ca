"""Settings and flags that have no effect, which is how a slip of the finger shows."""

import fnmatch
import os
from collections.abc import Callable, Iterator

from assay.files.paths import CONFIG_NAME
from assay.files.terminal import plural
from assay.model.events import Event, Listener, RunEnding
from assay.model.problems import Problem, suggestion
from assay.model.request import KnownFailures, Request
from assay.model.specs import Plan
from assay.model.status import Status
from assay.project.config import Config

_MOST_NAMED = 10


def unused_settings(config: Config, request: Request, plan: Plan) -> Iterator[Problem]:
    declared = config.targets.values()
    chosen = [config.targets[target.name] for target in request.targets]
    listed = [*config.secrets, *(name for target in chosen for name in target.secrets)]
    places = [os.environ, *(target.values[part] for target in declared for part in ("env", "settings"))]
    for name in dict.fromkeys(listed):
        if not any(name in place for place in places) and not any(name in spec.env for spec in plan.specs):
            yield Problem(f"the secret {name} is set nowhere, so nothing is hidden for it", CONFIG_NAME)
    for target in chosen:
        # Variables and a service reach every format.
        is_partial = target.values["settings"] and not (target.values["env"] or target.values["service"])
        formats = sorted(target.without_settings & {spec.format for spec in plan.specs})
        if is_partial and formats:
            message = f"the target {target.name} sets nothing for {', '.join(formats)}: those cases run as without it"
            remedy = "give it `env` or that format's key, or name the paths that it is for"
            yield Problem(message, target.place.path, target.place.line, help=remedy)
    if _has_seen_everything(config, request, plan):
        for known in filter(None, (target.known_failures for target in request.targets)):
            yield from _unused_lines(known, plan)
        yield from _unused_inputs(request, plan)


def after_update(warn: Callable[[Problem], None]) -> Listener:
    """Says where `--update` had nothing to record."""

    def listen(event: Event) -> None:
        if not isinstance(event, RunEnding):
            return
        wrong = [r for r in event.report.results if r.status in (Status.FAIL, Status.DIFF) and not r.unlisted_status]
        if wrong:
            formats = ", ".join(sorted({result.format for result in wrong}))
            remedy = "it rewrites only recorded outputs, snapshots and baselines: mend these by hand"
            warn(Problem(f"--update did not mend {plural(len(wrong), 'case')} ({formats})", help=remedy))

    return listen


def _case_names(plan: Plan) -> set[str]:
    return {spec.name for spec in (*plan.collected, *(entry.spec for entry in plan.masked))}


def _has_seen_everything(config: Config, request: Request, plan: Plan) -> bool:
    """Only such a run knows that a name is nowhere in the project."""
    is_narrowed = request.selections or list(request.paths) not in ([], list(config.paths))
    return not (is_narrowed or plan.errors) and os.getcwd() == request.root


def unused_bounds(config: Config, request: Request, plan: Plan) -> Iterator[Problem]:
    """These are errors: the case that they were meant for would pass whatever it measured."""
    if not (request.bounds and _has_seen_everything(config, request, plan)):
        return
    names = _case_names(plan)
    for table in request.bounds:
        if not any(map(table.applies_to, names)):
            remedy = suggestion(table.pattern, names, "match the whole name that `assay list` shows")
            yield Problem(f"the bounds for {table.pattern!r} apply to no case", CONFIG_NAME, table.line, help=remedy)


def _unused_inputs(request: Request, plan: Plan) -> Iterator[Problem]:
    if not request.declared_inputs:
        return
    names = _case_names(plan)
    for line in request.declared_inputs:
        if not any(fnmatch.fnmatchcase(name, line.pattern) for name in names):
            remedy = suggestion(line.pattern, names, "match the whole name that `assay list` shows")
            yield Problem(f"the inputs for {line.pattern!r} apply to no case", CONFIG_NAME, line.line, help=remedy)


def _unused_lines(known: KnownFailures, plan: Plan) -> Iterator[Problem]:
    names = _case_names(plan)
    used = set(map(known.entry_for, names))
    unused = [entry for entry in known.by_name.values() if entry not in used]
    for entry in unused[:_MOST_NAMED]:
        remedy = suggestion(entry.pattern, names, "remove the line")
        yield Problem(f"{entry.pattern!r} applies to no case", known.path, entry.line, help=remedy)
