"""Real MCP servers, installed under `.tools/` on first use, and ours that are made with the official SDK."""

import os
import shlex
import subprocess
import sys

from harness import REPOSITORY, require, skip_without
from peers import npm_peer, peer

HERE = REPOSITORY / "tests/formats/mcp"


def add_servers(project):
    """Put the npm servers, `sdk-server` and the stand-in for `mcp-workbench` on the project's PATH."""
    require("node")
    require("npm")
    for name, script in {"sdk-server": "sdk_server.py", "mcp-workbench": "workbench.py"}.items():
        project.script(f"../bin/{name}", f'exec {shlex.join([sys.executable, str(HERE / script)])} "$@"')
    folders = [project.scratch / "bin", npm_peer("mcp-servers"), project.env["PATH"]]
    project.env["PATH"] = os.pathsep.join(map(str, folders))


def time_server():
    return peer("mcp-server-time") / "mcp-server-time"


def only_loopback():
    """A prefix that runs a command in a network namespace, for a server that binds every interface."""
    prefix = [require("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        skip_without("network namespaces")
    return prefix
