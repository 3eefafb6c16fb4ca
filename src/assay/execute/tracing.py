"""Whose reads are whose, in a worker that is observed. In any other, `Tracing` does nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from assay.execute.scheduler import SHARED_SCOPES
from assay.model.specs import FixtureSpec, Scope, TestSpec
from assay.process.processes import Starter

if TYPE_CHECKING:
    from assay.observe.worker_side import Observed


def shared_fixture_id(fixture: FixtureSpec, target: str | None) -> str:
    """Of the observation of a fixture that lives in another worker than its cases."""
    return f"{fixture.kind} {fixture.name} {target if fixture.scope is Scope.TARGET else ''}"


class Tracing:
    """The trace of one case, stateful group or fixture."""

    def __init__(
        self, observed: Observed | None, spec: TestSpec, target: str | None, fixture: FixtureSpec | None = None
    ) -> None:
        self._observed = observed
        self.starter: Starter | None = None
        self.ids: Sequence[str] = ()
        """Of the observations that it adds to."""
        if observed is None:
            return
        self._number = observed.new_trace()
        self.starter = observed.starter(self._number)
        is_shared = fixture and fixture.scope in SHARED_SCOPES
        own_id = shared_fixture_id(fixture, target) if fixture and is_shared else observed.id_of(self._number)
        # A plugin may keep what it read for one format or target, and use it for another.
        kept_for = "all" if observed.has_plugins else f"{spec.format} {target or ''}"
        self.ids = own_id, observed.id_of(kept_for)
        # A worker that holds a shared fixture runs no case, so all that it reads is the fixture's.
        self._own_paths: list[str] | None = None if is_shared else []
        self.add_case(spec)
        if fixture and self._own_paths is not None:
            self._own_paths.append(spec.suite)

    def add_case(self, spec: TestSpec) -> None:
        if self._observed and self._own_paths is not None:
            self._own_paths += (spec.path, *spec.inputs)

    def active(self) -> contextlib.AbstractContextManager[None]:
        return self._observed.within(self._number) if self._observed else contextlib.nullcontext()

    def was_disturbed(self, complaint: str) -> bool:
        return self._observed is not None and self._observed.was_in_the_way(complaint)

    def stand_aside(self) -> None:
        """Start programs without the filter, until the worker's next batch."""
        assert self._observed
        self._observed.is_aside = True

    def finish(self, obstacle: str = "") -> None:
        if self._observed:
            own_id, kept_as = self.ids
            self._observed.finish(self._number, own_id, kept_as, self._own_paths, obstacle)
