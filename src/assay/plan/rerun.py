"""The final filter: which of a plan's cases `--only` runs on each target."""

import os
from collections.abc import Callable, Mapping

from assay.model.events import Job
from assay.model.paths import absolute
from assay.model.plans import Plan
from assay.model.requests import Request
from assay.model.results import Key, Latest
from assay.model.specs import TestSpec
from assay.model.status import Status
from assay.plan.digests import Digests
from assay.plan.select import with_dependents, with_prerequisites

_NEVER_RAN = (None, Status.CANCELLED, Status.BLOCKED)
_NOTHING_KNOWN = Latest(None)


def looks_back(request: Request) -> bool:
    """Whether earlier results decide what runs."""
    return request.only != "all" or request.in_place


def choose_jobs(plan: Plan, request: Request, latest: Mapping[Key, Latest]) -> tuple[list[Job], set[Key]]:
    """The jobs in the plan's order, and those of them that were not asked for but that others rely on.

    A dependency that is left out has a good result from an earlier run.
    """
    targets = request.target_names
    brought = {(spec_id, target) for spec_id in plan.brought_along for target in targets}
    if not looks_back(request):
        return [(spec, target) for spec in plan.specs for target in targets], brought
    wanted = _rule(request, Digests(request), plan.brought_along)
    chosen = {target: _choose(plan, request, latest, target, wanted) for target in targets}
    brought.update((spec_id, target) for target, (ids, complete) in chosen.items() for spec_id in complete - ids)
    return [(spec, target) for spec in plan.specs for target in targets if spec.id in chosen[target][1]], brought


def _choose(
    plan: Plan,
    request: Request,
    latest: Mapping[Key, Latest],
    target: str | None,
    wanted: Callable[[TestSpec, Latest], bool],
) -> tuple[set[str], set[str]]:
    def known(spec_id: str) -> Latest:
        return latest.get((spec_id, target), _NOTHING_KNOWN)

    def reusable(spec_id: str) -> bool:
        last = known(spec_id)
        return last.good and (last.directory is None or os.path.isdir(absolute(last.directory, plan.root)))

    ids = {spec.id for spec in plan.specs if wanted(spec, known(spec.id))}
    if request.only in ("failed", "not_pass"):
        # A failed teardown puts the results before it in doubt.
        doubted = {last.fixture_of for key, last in latest.items() if key[1] in (target, None)}
        ids.update(spec.id for spec in plan.specs if spec.suite in doubted or "" in doubted)
    if request.only == "changed":
        ids.update(with_dependents(plan.specs, list(ids)))
    return ids, with_prerequisites(plan.specs, ids, reusable)


def _rule(request: Request, digests: Digests, brought_along: frozenset[str]) -> Callable[[TestSpec, Latest], bool]:
    def not_run(spec: TestSpec, last: Latest) -> bool:
        return last.unfinished or last.status in _NEVER_RAN

    def changed(spec: TestSpec, last: Latest) -> bool:
        return not_run(spec, last) or not last.digest or last.digest != digests.of(spec)

    rules: dict[str, Callable[[TestSpec, Latest], bool]] = {
        # In place, a dependency that ran again would overwrite the very files that were to be worked on.
        "all": lambda spec, last: spec.id not in brought_along,
        "failed": lambda spec, last: last.bad,
        "not_pass": lambda spec, last: not last.good,
        "not_run": not_run,
        "changed": changed,
    }
    return rules[request.only]
