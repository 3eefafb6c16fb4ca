"""One task's progress, however often Dask runs it: what has been answered, and which case is under suspicion."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from assay.execute.backend import Handle
from assay.execute.messages import Batch, Host, Task
from assay.execute.resources import Demand
from assay.model.specs import FixtureSpec, Scope

if TYPE_CHECKING:
    from assay.cluster.stations import Station
    from assay.execute.scheduler import SharedFixture

# After one loss a batch runs in step, after two with its worker to itself, and the third is put down to the case.
MAX_LOSSES = 3


class Trip:
    def __init__(self, handle: Handle, task: Task, demand: Demand | None) -> None:
        self.handle = handle
        self.task = task
        self.demand = demand
        self.ticket: str | None = None
        """None while it is not with Dask."""
        self.future: Any = None
        self.station: Station | None = None
        """Where it is running."""
        self.submitted = 0.0
        self.moved_to: Station | None = None
        """The one worker that Dask may give it to, after it waited at another."""
        self.void = False
        """Its shared fixtures have gone, so it is being stopped, to be run again."""
        self.answered = 0
        self.end = len(task.specs) if isinstance(task, Batch) else 0
        self.losses = 0
        """Of workers, since a case was last answered."""
        self._culprit_unknown = False
        """The one loss came before it ran in step, so any case that is still to come may have caused it."""
        self.again = False
        self.began = False
        self._position = 0

    def key_of(self, fixture: FixtureSpec) -> SharedFixture:
        return fixture, self.task.target if fixture.scope is Scope.TARGET else None

    @property
    def hosted(self) -> SharedFixture:
        assert isinstance(self.task, Host)
        return self.key_of(self.task.fixture)

    def start(self, station: Station) -> int:
        """Gives the first case to run. A group's last is replayed if need be, for the sake of its teardown."""
        self.station = station
        # A batch that is not in step may lose its worker before it has been heard to begin.
        self.began = not self.losses
        group = self.task.specs[0].group if isinstance(self.task, Batch) else None
        self._position = 0 if group and group.stateful else max(min(self.answered, self.end - 1), 0)
        return self._position

    def interrupt(self, *, lost: bool) -> None:
        if lost and self.began:
            self._culprit_unknown = not self.losses
            self.losses += 1
        self.station, self.again, self.void, self.handle.queued = None, True, False, True

    def is_news(self) -> bool:
        """Count a result. False for a case that was answered before, and has only been replayed."""
        self._position += 1
        if self._position <= self.answered:
            return False
        self.answered, self.losses = self._position, int(self._culprit_unknown)
        return True

    def give_back(self, size: int) -> int:
        size = min(size, self.end - self.answered)
        self.end -= size
        return size

    @property
    def has_nothing_left(self) -> bool:
        return isinstance(self.task, Batch) and self.answered == self.end and self.task.specs[0].group is None
