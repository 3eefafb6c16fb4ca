"""The life of `assay desktop serve`: a desktop, its applications, and the tool server."""

import contextlib
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from assay import Request
from assay.formats.desktop.agent.assistant_server import AssistantServer, serve
from assay.formats.desktop.agent.assistant_tools import ASSISTANT_TOOLS
from assay.formats.desktop.commands.outside_a_run import OutsideARun
from assay.formats.desktop.fixture import DesktopFixture
from assay.formats.desktop.options import OWN_SCREEN
from assay.formats.desktop.settings import App
from assay.formats.desktop.tool_schemas import TOOL_SCHEMAS
from assay.process.processes import Processes
from assay.process.supervisor import Supervisor


def host(supervisor: Supervisor, input_descriptor: int, request: Request, apps: Sequence[App], *, accept: bool) -> None:
    """In a worker: serve what comes from `input_descriptor`, until that ends or the worker is cancelled."""

    os.dup2(input_descriptor, 0)
    with contextlib.ExitStack() as stack:
        desktop = DesktopFixture(OutsideARun(request, stack.enter_context(contextlib.closing(Processes(supervisor)))))
        # A client gets the user's own screen by the flag alone, whatever assay.toml says of runs.
        desktop.is_private = not request.option(OWN_SCREEN)
        stack.callback(desktop.teardown)
        desktop.setup()
        processes = stack.enter_context(contextlib.closing(Processes(supervisor)))
        server = stack.enter_context(contextlib.closing(AssistantServer(desktop, processes, request, accept=accept)))
        for app in apps:
            server.open_app(app)
        ended: Future[None] = Future()

        def run_server() -> None:
            try:
                serve(server, TOOL_SCHEMAS | ASSISTANT_TOOLS)
            except BaseException as error:
                ended.set_exception(error)
            else:
                ended.set_result(None)

        # This thread stays with the supervisor, which drains the programs' output and takes the signals.
        threading.Thread(target=run_server, daemon=True).start()
        server.serve_requests()
        ended.result()
