"""The five tools on stdio, for assay's own client. Run as a module, it serves the display in its environment.

Other clients get `serving`, through the official SDK. Importing that would cost every worker two seconds.
"""

import json
import os
import signal
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from assay.formats.desktop.tools.schemas import SCHEMAS
from assay.formats.desktop.tools.toolbox import Toolbox
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, METHOD_NOT_FOUND
from assay.version import __version__


def serve(toolbox: Toolbox) -> None:
    """Until the input ends. Then closes the toolbox."""

    def stop(number: int, frame: FrameType | None) -> None:
        # Unwinding closes the toolbox: a key left down would stay down.
        raise SystemExit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    wire, sys.stdout = sys.stdout, sys.stderr
    try:
        for message in map(json.loads, sys.stdin.buffer):
            if "id" in message:
                answer = _answer(toolbox, message["method"], message.get("params", {}))
                print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), file=wire, flush=True)
    finally:
        toolbox.close()


def _answer(toolbox: Toolbox, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "assay-desktop", "version": __version__}}
        return {"result": {"protocolVersion": HANDSHAKE_REVISIONS[-1], **about}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": name, **schema} for name, schema in SCHEMAS.items()]}}
    if method == "tools/call":
        reply = toolbox.call(params["name"], params.get("arguments", {}))
        return {"result": {"content": [{"type": "text", "text": json.dumps(reply)}]}}
    return {"error": {"code": METHOD_NOT_FOUND, "message": f"there is no method {method}"}}


if __name__ == "__main__":
    serve(Toolbox(os.environ))
