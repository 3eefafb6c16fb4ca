"""One server as a test file describes it: its folder, port, variables, process and client."""

import contextlib
import json
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from assay import AssayError, Request, Target
from assay.files.paths import absolute
from assay.files.writing import remove_tree
from assay.formats.mcp.answers import Script
from assay.formats.mcp.variables import Variables
from assay.formats.mcp.workbench import Workbench
from assay.process.processes import Processes
from assay.process.programs import resolve_command
from assay.protocols.mcp.client import Client
from assay.protocols.mcp.faults import Checks, McpFault
from assay.protocols.mcp.server import Launch, Server

_PORT = "${port}"
_CONFIG_NAME = "workbench-config.json"


class Instance:
    """Makes nothing until it is asked for. `stop` and `close` are always safe, and may be repeated."""

    client: Client
    workbench: Workbench

    def __init__(
        self,
        settings: Mapping[str, Any],
        test_file: str,
        request: Request,
        env: Mapping[str, str],
        processes: Processes,
    ) -> None:
        self.settings = settings
        self.folder = os.path.dirname(absolute(test_file, request.root))
        self.processes = processes
        self.server: Server | None = None
        self.connected = False
        self.refusal: McpFault | None = None
        """Why it did not come up."""
        self.exited_at_start = False
        self.label = test_file
        """Its name in the note on tools that no test called."""
        self.called: set[str] = set()
        own = {"tmp": lambda: self.tmp, "port": lambda: self.port, "config": self._config, "dir": lambda: self.folder}
        self.variables = Variables(own, env, request.secrets)
        self.script = Script(settings.get("client", {}), self.variables, self.folder)
        self._root = request.root
        self._secrets = request.secrets
        self._env = env
        self._held = contextlib.ExitStack()

    @cached_property
    def tmp(self) -> str:
        import tempfile

        folder = os.path.realpath(tempfile.mkdtemp(prefix="assay-"))
        self._held.callback(remove_tree, folder)
        return folder

    @cached_property
    def port(self) -> str:
        from assay.process.servers import reserve_port

        return str(self._held.enter_context(reserve_port()))

    def folders(self) -> dict[str, str]:
        """Those in use, by their variables."""
        return ({"tmp": self.tmp} if "tmp" in vars(self) else {}) | ({"dir": self.folder} if self.folder != "/" else {})

    def start(self, target: Target | None) -> None:
        """A server that does not come up leaves a `refusal`, which a test may be expecting.

        After `stop` it may be started again. It then keeps its folder, its port and the saved variables.
        """
        if self.server is None:
            self._write_files()
        self.script.forget_requests()
        launch = self._launch(target)
        self._secrets.add(launch.secrets())
        self.server = Server(launch, self.processes, Checks(**self.settings.get("checks", {})))
        try:
            self.client = self.server.connect(self.settings.get("protocol"), self.script.answers())
        except McpFault as fault:
            self.refusal = fault
            self.exited_at_start = fault.kind in ("startup", "crash") and self.server.exit_code is not None
            return
        self.workbench = Workbench(self.client)
        self.label = str((self.client.server_info or {}).get("name") or self.label)
        self.connected = True

    def stop(self) -> list[McpFault]:
        if self.connected:
            self.workbench.opened.clear()
        self.connected = False
        return self.server.stop() if self.server else []

    def close(self) -> None:
        self._held.close()

    def _config(self) -> str:
        if self.settings.get("config_text") is None:
            raise AssayError("${config} is not set", help="give the test a config, config_file or config_text")
        return f"{self.tmp}/{_CONFIG_NAME}"

    def _write_files(self) -> None:
        for name, text in self.settings.get("files", {}).items():
            self._write(name, self.variables.text(text))
        if (config := self.settings.get("config_text")) is not None:
            self._write(_CONFIG_NAME, config)

    def _write(self, name: str, text: str) -> None:
        with contextlib.suppress(ValueError, RecursionError):
            self._secrets.learn({"": json.loads(text)})
        path = os.path.join(self.tmp, name)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="") as stream:
                stream.write(text)
        except OSError as error:
            raise AssayError(f"cannot write {name} under ${{tmp}}: {error.strerror}") from None

    def _launch(self, target: Target | None) -> Launch:
        written, text = self.settings.get("server", {}), self.variables.text
        headers = {name: text(value) for name, value in written.get("headers", {}).items()}
        words, url = written.get("command", ()), written.get("url")
        env = dict(written.get("env", {}))
        if replacement := target.settings.get("server") if target else None:
            words = replacement
            command = resolve_command([self._with_own_variables(word) for word in words], self._root)
            url = url if url and _PORT in url and any(_PORT in part for part in (*words, *env.values())) else None
        else:
            command = [text(word) for word in words]
        if not url and any(_PORT in part.replace("$" + _PORT, "") for part in (*words, *env.values())):
            url = f"http://127.0.0.1:{_PORT}/mcp"
        if not (command or url):
            raise AssayError("the test names no server", help="give `server` in the file, or in a target")
        given = {}
        if self.settings.get("config_text") is not None:
            given["WORKBENCH_CONFIG"] = self._config()
        if command and (given or (url and _PORT in url)):
            given["PORT"] = self.port
        container = None
        if self.settings.get("isolation") == "container":
            from assay.protocols.mcp.container import Container

            container = Container(readable=(self._root, self.folder), writable=(self.tmp,))
        limit = {"startup_timeout_s": written["startup_timeout_s"]} if "startup_timeout_s" in written else {}
        return Launch(
            command=tuple(command),
            url=url and text(url),
            env={**self._env, **given, **{name: text(value) for name, value in env.items()}},
            cwd=os.path.join(self.folder, text(written["cwd"])) if written.get("cwd") else self.folder,
            headers=headers,
            container=container,
            **limit,
        )

    def _with_own_variables(self, word: str) -> str:
        """A word of a target's command, in which the environment's variables have been expanded already."""
        for name in ("tmp", "port", "config", "dir"):
            reference = f"${{{name}}}"
            if reference in word:
                word = word.replace(reference, self.variables.text(reference))
        return word
