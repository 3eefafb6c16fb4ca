"""Opening a configured application."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from assay import AssayError
from assay.formats.desktop.frames import Box
from assay.process.launch import last_words
from assay.process.processes import Processes
from assay.process.servers import poll

if TYPE_CHECKING:
    from assay.formats.desktop.settings import App

Call = Callable[[str, dict[str, Any]], dict[str, Any]]
_POLL_S = 0.02


def open_app(
    app: App,
    processes: Processes,
    env: Mapping[str, str],
    call: Call,
    monitor: Box | None,
    timeout_s: float,
    cwd: str | None = None,
) -> dict[str, Any]:
    """Start it, wait for a new window with its title, centre that on the monitor and activate it."""
    remedy = f"check `command` and `title` under [desktop.apps.{app.name}] in assay.toml"

    def manage(action: str, **arguments: Any) -> dict[str, Any]:
        reply = call("window_management", {"action": action, **arguments})
        if not reply.get("success"):
            raise AssayError(f"{app.name} could not be opened: {action} failed: {reply.get('error')}")
        return reply

    known = {window["handle"] for window in manage("list")["windows"]}
    child = processes.start(app.command, env={**env, **app.env}, cwd=cwd)
    new: list[dict[str, Any]] = []

    def its_window() -> dict[str, Any] | None:
        return next((window for window in new if app.title.casefold() in window["title"].casefold()), None)

    def is_settled() -> object:
        new[:] = [window for window in manage("list")["windows"] if window["handle"] not in known]
        # A launcher may exit happily and leave the window to another process.
        return its_window() or child.exit_code

    poll(processes, is_settled, timeout_s, _POLL_S)
    if (window := its_window()) is None:
        if child.exit_code:
            said = last_words(child.stderr.text())
            message = f"{app.name} exited with code {child.exit_code} before it had a window"
            raise AssayError(f"{message}: {said}" if said else message, help=remedy)
        processes.end(child)
        others = f", only {', '.join(repr(window['title']) for window in new)}" if new else ""
        raise AssayError(f"{app.name} showed no window titled {app.title!r} in {timeout_s:g} s{others}", help=remedy)
    if monitor:
        x = monitor.x + max(monitor.width - window["bounds"]["width"], 0) // 2
        y = monitor.y + max(monitor.height - window["bounds"]["height"], 0) // 2
        manage("move", handle=window["handle"], x=x, y=y)
    activated: dict[str, Any] = manage("activate", handle=window["handle"])["window"]
    return activated
