"""What verdicts rest on besides the tests' files. A result from other conditions says nothing of these."""

import dataclasses
from collections.abc import Mapping

from assay.api.project import Project
from assay.api.targets import as_far_as_set
from assay.model.hashing import blake2b
from assay.model.plans import Plan
from assay.model.problems import Problem
from assay.model.requests import Request
from assay.model.results import Key, Latest
from assay.report.text import plural
from assay.workspace.store import Store


def conditions_of(project: Project, request: Request) -> dict[str, str]:
    """A digest for each target of the run, and for each format that has switches of its own."""
    given: dict[str, object] = {
        f"format {name}": switches
        for answer in project.plugins.hook.assay_conditions(extra=request.extra)
        for name, switches in answer.items()
    }
    given |= {f"target {target.name}": as_far_as_set(project.config.targets[target.name]) for target in request.targets}
    # Without secrets: a new password is the same server, and a digest would let a weak one be guessed.
    texts = {name: ascii(request.secrets.hide(repr(value))) for name, value in given.items()}
    return {name: blake2b(text.encode(), digest_size=12).hexdigest() for name, text in texts.items()}


def doubt_other_conditions(
    store: Store, conditions: Mapping[str, str], plan: Plan, request: Request, latest: dict[Key, Latest]
) -> Problem | None:
    """Mark such results in `latest`, so that every kind of `--only` runs their cases. Gives a warning if any are."""
    if request.only == "all":
        return None
    from assay.workspace.runs import other_conditions

    if not (earlier := other_conditions(store, conditions)):
        return None
    doubted = [
        key
        for spec in plan.specs
        for target in request.target_names
        if (then := earlier.get(key := (spec.id, target))) is not None
        and any(then.get(name) != conditions.get(name) for name in (f"format {spec.format}", f"target {target}"))
    ]
    latest |= {key: dataclasses.replace(latest[key], bad=True, unfinished=True) for key in doubted if key in latest}
    message = f"running {plural(len(doubted), 'case')} again, last run on another server or with other settings"
    return Problem(message) if doubted else None
