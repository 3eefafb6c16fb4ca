"""The final filter: which of a plan's cases `--only` runs on each target."""

import os
from collections.abc import Mapping

from assay.files.paths import absolute
from assay.model.request import Request
from assay.model.results import Key, Latest
from assay.model.specs import Job, Plan, TestSpec
from assay.model.status import Status
from assay.plan.fingerprints import Fingerprints
from assay.plan.select import with_dependents, with_prerequisites

_NEVER_RAN = (None, Status.CANCELLED, Status.BLOCKED)
_NOTHING_KNOWN = Latest(None)


def looks_back(request: Request) -> bool:
    """Whether earlier results decide what runs."""
    return request.only != "all" or request.reuse_dependencies or request.reuse_directories


def choose_jobs(plan: Plan, request: Request, latest: Mapping[Key, Latest]) -> tuple[list[Job], set[Key]]:
    """The jobs in the plan's order, and those of them that were not asked for but that others rely on.

    A dependency that is left out has a good result from an earlier run.
    """
    targets = request.target_names
    brought = {(spec_id, target) for spec_id in plan.brought_along for target in targets}
    # What has not changed is in the report too, so the session sets it aside.
    if request.only == "changed" or not looks_back(request):
        return [(spec, target) for spec in plan.specs for target in targets], brought
    fingerprints = Fingerprints(request)
    to_run = {}
    for target in targets:
        history = _History(plan, request, latest, target, fingerprints)
        wanted = history.wanted()
        to_run[target] = with_prerequisites(plan.specs, wanted, history.is_reusable)
        brought.update((spec_id, target) for spec_id in to_run[target] - wanted)
    return [(spec, target) for spec in plan.specs for target in targets if spec.id in to_run[target]], brought


class _History:
    """The latest results of a plan's cases on one target."""

    def __init__(
        self, plan: Plan, request: Request, latest: Mapping[Key, Latest], target: str | None, fingerprints: Fingerprints
    ) -> None:
        self._plan = plan
        self._request = request
        self._latest = latest
        self._target = target
        self._fingerprints = fingerprints
        self._stale: set[str] = set()
        # In its directory, a dependency that ran again would overwrite the very files that were to be worked on.
        if request.only != "all" or not request.reuse_directories:
            self._stale = {spec.id for spec in plan.specs if self._is_stale(spec)}
            self._stale.update(with_dependents(plan.specs, list(self._stale), in_groups=True))

    def wanted(self) -> set[str]:
        """The ids that `--only` asks for, and those whose result no longer counts."""
        specs = self._plan.specs
        ids = {spec.id for spec in specs if self._is_asked_for(spec)}
        if self._request.only != "all":
            ids |= self._stale
        if self._request.only in ("failed", "not_pass"):
            # A failed teardown puts the results before it in doubt.
            doubted = {last.fixture_of for key, last in self._latest.items() if key[1] in (self._target, None)}
            ids.update(spec.id for spec in specs if spec.suite in doubted or "" in doubted)
        return ids

    def is_reusable(self, spec_id: str) -> bool:
        last = self._last(spec_id)
        if spec_id in self._stale or not (last.good and last.digest):
            return False
        return last.directory is None or os.path.isdir(absolute(last.directory, self._plan.root))

    def _last(self, spec_id: str) -> Latest:
        return self._latest.get((spec_id, self._target), _NOTHING_KNOWN)

    def _is_asked_for(self, spec: TestSpec) -> bool:
        last = self._last(spec.id)
        has_no_result = last.unfinished or last.status in _NEVER_RAN
        match self._request.only:
            case "failed":
                return last.bad
            case "not_pass":
                return not last.good
            case "not_run":
                return has_no_result
            case "changed":
                return True
            case "all":
                return spec.id not in self._plan.brought_along

    def _is_stale(self, spec: TestSpec) -> bool:
        """Whether the case has a result that says nothing of how it would end now."""
        last = self._last(spec.id)
        if last.status in _NEVER_RAN:
            return False
        if not last.digest:
            # From a format's own file, which keeps no fingerprint. It is enough only to tell what failed.
            return self._request.only != "failed"
        if last.good and last.duration_ms > self._request.limit_for(spec) * 1000:
            return True
        upstream = [self._last(link.id).digest for link in spec.dependencies if link.link.is_needed]
        return last.digest != self._fingerprints.of(spec, self._target, upstream)
