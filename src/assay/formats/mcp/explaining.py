"""What a result shows of the server."""

from assay import TestCase
from assay.process.launch import describe_exit
from assay.protocols.mcp.server import Server, ServerState

TRANSCRIPT = "wire transcript"


def explain_failure(case: TestCase, server: Server) -> None:
    if server.exit_code is not None and (ending := describe_exit(server.exit_code)) not in case.reason:
        case.reason += f"\nthe server {ending}" + (
            " when it was stopped" if server.state is ServerState.STOPPED else ""
        )
    if server.launch.url:
        case.stdout = server.stdout()
    if transcript := server.transcript.text():
        case.details["excerpt"] = {"title": TRANSCRIPT, "text": transcript}
        case.evidence.add_text(TRANSCRIPT, transcript)
