"""The life of `assay desktop record`: a shown desktop, the terminal beside it, and the file at the end."""

import contextlib
import os
import queue
import tempfile
import threading
from collections.abc import Sequence

import click

from assay import AssayError, Request
from assay.files.terminal import sanitize
from assay.formats.desktop.checks.observer import Undecided
from assay.formats.desktop.commands.outside_a_run import OutsideARun
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.evidence.recorder import EvidenceRecorder
from assay.formats.desktop.fixture import DesktopFixture
from assay.formats.desktop.parse.phrases import read_action
from assay.formats.desktop.record import scenario_file
from assay.formats.desktop.record.session import RecordingSession
from assay.formats.desktop.scenario import Scenario
from assay.formats.desktop.settings import App
from assay.formats.desktop.tool_server import ToolFault
from assay.process.interrupts import Cancelled
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor

_BETWEEN_LOOKS_S = 0.05
_DONE = "done"
_INSTRUCTIONS = f"""\
Recording. Work in the window "assay desktop {{display}}". Here you can write:
  a check, such as  Text "Saved" appears in Notepad  to add it as a step
  an action, such as  Open Calculator  to have it done and recorded
  an empty line, to see the steps so far
  {_DONE}, to write the scenario"""
_BLANK = Scenario(
    id="TC-WORKFLOW-000",
    category="WORKFLOW",
    priority="P2",
    objective="",
    preconditions=(),
    steps=(),
    expected_result="",
    criteria=(),
    target_monitor="primary",
)


def record(supervisor: Supervisor, input_descriptor: int, request: Request, apps: Sequence[App], path: str) -> None:
    """In a worker: record until the person is done. However it ends, what they did is saved."""
    with contextlib.ExitStack() as stack:
        desktop = DesktopFixture(OutsideARun(request, stack.enter_context(contextlib.closing(Processes(supervisor)))))
        # What is typed on the person's own screen is never listened to.
        desktop.is_private = True
        stack.callback(desktop.teardown)
        desktop.setup()
        processes = stack.enter_context(contextlib.closing(Processes(supervisor)))
        evidence = EvidenceRecorder(stack.enter_context(tempfile.TemporaryDirectory()), request.secrets)
        stack.callback(evidence.abandon)
        try:
            desktop.reset()
            context = ScenarioContext(_BLANK, desktop, evidence, processes, path=os.path.abspath(path))
            session = RecordingSession(context, request.secrets)
            target_apps = _open(apps, session, context)
        except (ToolFault, Undecided) as fault:
            raise AssayError(f"the recording could not begin: {fault}") from None
        _say(_INSTRUCTIONS.format(display=desktop.env["DISPLAY"]))
        refuted: list[str] = []
        try:
            # Ctrl-C, or closing the desktop's window, is as good as `done`.
            with contextlib.suppress(Cancelled, ToolFault, Undecided):
                _converse(session, _lines_from(input_descriptor), request)
                session.settle()
                refuted = [criterion for criterion in session.criteria() if not session.holds(criterion)]
        finally:
            _save(session, path, refuted, target_apps)


def _open(apps: Sequence[App], session: RecordingSession, context: ScenarioContext) -> list[str]:
    """Gives those whose names no phrase can hold. They become the Target App, which is opened first."""
    unnamed = [app.name for app in apps if not read_action(f"Open {app.name}", context.settings)]
    decisions = [context.open_app(name) for name in unnamed]
    decisions += [session.add(f"Open {app.name}") for app in apps if app.name not in unnamed]
    for decision in decisions:
        if not decision.holds:
            raise AssayError(decision.evidence)
    session.watch()
    return unnamed


def _lines_from(descriptor: int) -> queue.SimpleQueue[str]:
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        with contextlib.suppress(OSError), open(descriptor, errors="replace") as terminal:
            for line in terminal:
                lines.put(line.strip())
        lines.put(_DONE)

    threading.Thread(target=read, daemon=True).start()
    return lines


def _converse(session: RecordingSession, lines: queue.SimpleQueue[str], request: Request) -> None:
    while True:
        session.watch()
        if lines.empty():
            session.pause(_BETWEEN_LOOKS_S)
        elif (line := lines.get()).casefold() == _DONE:
            return
        elif line:
            decision = session.add(line)
            _say("Added." if decision.holds else f"Not added: {request.secrets.hide(decision.evidence)}")
        else:
            session.settle()
            steps = session.steps()
            _say("\n".join([*scenario_file.numbered(steps), f"Steps so far: {len(steps)}"]))


def _save(session: RecordingSession, path: str, refuted: Sequence[str], target_apps: Sequence[str]) -> None:
    session.take_input()
    if not (steps := session.steps()):
        raise AssayError("nothing was done, so no scenario was written", help="open an application with --app NAME")
    criteria = [criterion for criterion in session.criteria() if criterion not in refuted]
    try:
        path = scenario_file.save(path, steps, criteria, target_apps)
    except OSError as error:
        _say(scenario_file.scenario_text(os.path.basename(path).removesuffix(".md"), steps, criteria, target_apps))
        raise AssayError(f"cannot be written: {error.strerror}", path, help="save the text above by hand") from None
    _say("\n".join([*scenario_file.numbered(steps), "Proposed criteria:", *(f"- {text}" for text in criteria)]))
    _say(f"Wrote {path}. Read it, and then try it with `assay run`.")


def _say(text: str) -> None:
    # The terminal may have gone, and the scenario must still be saved.
    with contextlib.suppress(OSError):
        click.echo(sanitize(text))
