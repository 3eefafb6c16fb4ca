"""One scenario's live state: all that phrases and checks may touch."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from assay import AssayError
from assay.formats.desktop.applications import Applications
from assay.formats.desktop.fixture import DesktopFixture
from assay.formats.desktop.frames import Frame, Monitor
from assay.formats.desktop.outcome import CallRecord, Decision
from assay.formats.desktop.recordings import NewBaselines, baselines_folder
from assay.formats.desktop.scenario import Scenario
from assay.formats.desktop.settings import DesktopSettings
from assay.process.processes import Processes

if TYPE_CHECKING:
    from assay.formats.desktop.evidence.recorder import EvidenceRecorder


_POLL_EVERY_S = 0.05
# A program repaints after the tool has replied, so the picture after a call is taken once the screen has come to rest.
_AT_REST_S = 0.12
_RESTLESS_S = 1.0
_APP_START_S = 30.0
_ONLY_LOOKING = frozenset(
    {
        "capture",
        "list_monitors",
        "list",
        "find",
        "get_foreground",
        "get_tree",
        "get_text",
        "get_clipboard",
        "ocr",
        "ocr_status",
    }
)


class OutOfTime(Exception):
    """The scenario's time limit has passed."""


class ScenarioContext:
    """A running scenario's access to its desktop, with the calls and frames so far, and its deadline."""

    first_frame: Frame
    """The desktop before the first step."""

    def __init__(
        self,
        scenario: Scenario,
        desktop: DesktopFixture,
        recorder: EvidenceRecorder,
        processes: Processes,
        *,
        path: str,
        update: bool = False,
    ) -> None:
        self.scenario = scenario
        self.desktop = desktop
        self.settings: DesktopSettings = desktop.settings
        self.recorder = recorder
        self.processes = processes
        """Owns the programs that the scenario starts."""
        self.path = path
        self.update = update
        self.new_baselines = NewBaselines(
            baselines_folder(path, scenario.id, self.settings),
            update=update,
            has_met_a_secret=recorder.has_met_a_secret,
        )
        self.schemas: dict[str, Any] = desktop.schemas
        self.step = 0
        self.calls: list[CallRecord] = []
        self.pending_call: tuple[str, dict[str, Any]] | None = None
        self.last_call: tuple[int, int] | None = None
        """The place of the last call that has its pictures."""
        self.deadline = math.inf
        """On the monotonic clock. Past it, whatever would wait raises OutOfTime."""
        self.longest_wait_s = 3600.0
        self.remarks: list[str] = []
        """What a model says that it saw. It goes into the results, and decides nothing."""
        self.applications = Applications(self.settings.apps)
        self.last_opened: dict[str, Any] = {}
        """The window that `open_app` last gave."""
        self.variables: dict[str, Any] = {}
        """What the scenario has recorded, by name. An exception says why it could not."""
        self.given_files: set[str] = set()
        """Those that were looked at before the first step."""
        self.moments: dict[int, ScenarioContext] = {}
        """The desktop after a step, or after 0 before the first, as far as it was kept."""
        self.decided_early: dict[str, Decision] = {}
        """For each check of a step that is about an earlier one, by its repr."""
        self._frames: dict[int, tuple[Frame, Frame]] = {}
        self._opened_in_advance: dict[str, str] = {}
        self._latest: Frame | None = None
        self._has_waited_in_vain = False
        self.first_frame = self.frame()

    def time_left(self, most_s: float = math.inf) -> float:
        left_s = self.deadline - time.monotonic()
        if left_s <= 0:
            raise OutOfTime
        return min(left_s, most_s, self.longest_wait_s)

    def call(self, tool: str, arguments: Mapping[str, Any]) -> CallRecord:
        """Through the tool server, with frames and evidence round it."""
        before = self.frame()
        began = time.monotonic()
        self.pending_call = tool, dict(arguments)
        self.recorder.watch(arguments)
        reply = self.desktop.call(tool, arguments, self.time_left())
        self.pending_call = None
        duration_ms = round((time.monotonic() - began) * 1000, 3)
        number = 1 + sum(call.step == self.step for call in self.calls)
        record = CallRecord(self.step, tool, dict(arguments), reply, duration_ms, number)
        self.calls.append(record)
        self.note_activity()
        only_looks = arguments.get("action", "capture") in _ONLY_LOOKING
        after = self.frame() if only_looks else self.frame_at_rest()
        first, _ = self._frames.get(self.step, (before, after))
        self._frames[self.step] = first, after
        self.recorder.call(self.step, number, before, after, reply)
        self.last_call = record.place
        return record

    def observe(self, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Through the observer; not recorded."""
        reply = self.desktop.observe(tool, arguments, self.time_left())
        self.recorder.watch(reply)
        return reply

    def frame(self) -> Frame:
        frame, latest = self.desktop.frame(self.time_left()), self._latest
        if latest and latest.box == frame.box and _are_equal(latest, frame):
            # Frames are kept for the checks, and most are alike.
            frame = dataclasses.replace(frame, pixels=latest.pixels)
        self._latest = frame
        return frame

    @property
    def latest_frame(self) -> Frame:
        return self._latest or self.first_frame

    def frame_at_rest(self) -> Frame:
        began = changed = time.monotonic()
        frame = self.frame()
        while time.monotonic() < min(changed + _AT_REST_S, began + _RESTLESS_S):
            self._pause(_AT_REST_S / 3)
            earlier, frame = frame, self.frame()
            if frame.pixels is not earlier.pixels:
                changed = time.monotonic()
        return frame

    def pointer(self) -> tuple[int, int] | None:
        return self.desktop.pointer(self.time_left())

    def frames_of(self, step: int) -> tuple[Frame, Frame] | None:
        """Before the step's first call, and after its last."""
        return self._frames.get(step)

    def monitor(self, which: str | None = None) -> Monitor:
        """`primary` or `secondary`; by default the scenario's own. The primary stands in for a missing secondary."""
        monitors = self.first_frame.monitors
        primary = next((monitor for monitor in monitors if monitor.is_primary), monitors[0])
        if (which or self.scenario.target_monitor) != "secondary":
            return primary
        return next((monitor for monitor in monitors if monitor is not primary), primary)

    def open_app(self, name: str, *, in_advance: bool = False) -> Decision:
        """The first step that opens an app which was opened `in_advance` gets that window, not a second one."""
        app = self.settings.app_named(name)
        if app is None:
            return Decision(None, f"{name} is not configured: add [desktop.apps.{name}] to assay.toml")
        if not self.desktop.is_local:
            return Decision(None, f"assay cannot start {app.name} on the tool server's own desktop")
        self.note_activity()
        handle = self._opened_in_advance.pop(app.name, None)
        window = None
        if handle:
            window = self.observe("window_management", {"action": "activate", "handle": handle}).get("window")
        try:
            box = self.monitor().box
            window = window or self.desktop.open_app(
                app, self.processes, box, self.time_left(_APP_START_S), self.applications
            )
        except AssayError as error:
            self.time_left()
            return Decision(False, str(error), symptom=error.problem.message)
        self.last_opened = window
        if in_advance:
            self._opened_in_advance[app.name] = window["handle"]
        self.frame_at_rest()
        return Decision(True, f"{app.name} has the window {window.get('title')!r}")

    def note_activity(self) -> None:
        """Something was done to the desktop, so checks are worth a whole wait again."""
        self._has_waited_in_vain = False

    def title_of(self, name: str) -> str:
        """An app's configured window title, else the name. Apps are configured for this machine's desktops only."""
        app = self.settings.app_named(name) if self.desktop.is_local else None
        return app.title if app else name

    def poll(self, probe: Callable[[], Decision], timeout_s: float | None = None) -> Decision:
        """Until it holds, is undecided or the wait is over."""
        # After one check has waited in vain the desktop has had its time, until something is done to it again.
        usual_s = 0.0 if self._has_waited_in_vain else self.settings.wait_s
        end = time.monotonic() + (usual_s if timeout_s is None else timeout_s)
        while True:
            is_last = time.monotonic() >= end
            decision = probe()
            if decision.holds is not False:
                return decision
            if is_last:
                self._has_waited_in_vain |= timeout_s is None
                return decision
            self._pause(_POLL_EVERY_S)

    def _pause(self, seconds: float) -> None:
        self.processes.wait(lambda: False, self.time_left(seconds))


def _are_equal(first: Frame, second: Frame) -> bool:
    return first.pixels.shape == second.pixels.shape and bool((first.pixels == second.pixels).all())
