"""One server as a test file describes it (its folder, port, variables, process and client), and sharing one."""

import contextlib
import json
import os
import tempfile
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from assay import AssayError, Fixture, FixtureContext, Problem, Request, Target, Verdict
from assay.files.paths import absolute
from assay.files.writing import remove_tree
from assay.formats.mcp.answers import ScriptedAnswers
from assay.formats.mcp.variables import CaseVariables
from assay.formats.mcp.workbench import Workbench
from assay.process.processes import Processes
from assay.process.programs import resolve_command
from assay.process.servers import reserve_port
from assay.protocols.mcp.client import Client
from assay.protocols.mcp.container import Container
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.oauth import OAuth
from assay.protocols.mcp.rules.catalogue import checks_of
from assay.protocols.mcp.server import STARTUP_TIMEOUT_S, Launch, Server
from assay.protocols.mcp.shutdown import EXIT_TIMEOUT_S

TRANSCRIPT = "wire transcript"

_PORT = "${port}"
_ESCAPED_PORT = "$${port}"
_CONFIG_NAME = "workbench-config.json"

_LAST_LOOK_S = 5.0


class ServerInstance:
    """A test's server. It makes nothing until asked. `stop` and `close` are always safe, and may be repeated."""

    client: Client
    workbench: Workbench

    def __init__(
        self,
        settings: Mapping[str, Any],
        test_file: str,
        *,
        request: Request,
        env: Mapping[str, str],
        processes: Processes,
    ) -> None:
        self.settings = settings
        self.folder = os.path.dirname(absolute(settings.get("settings_from", test_file), request.root))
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
        self.variables = CaseVariables(own, env, request.secrets)
        self.script = ScriptedAnswers(settings.get("client", {}), self.variables, self.folder)
        self._root = request.root
        self._secrets = request.secrets
        self._env = env
        self._held = contextlib.ExitStack()

    @cached_property
    def tmp(self) -> str:
        folder = os.path.realpath(tempfile.mkdtemp(prefix="assay-"))
        self._held.callback(remove_tree, folder)
        return folder

    @cached_property
    def port(self) -> str:
        return str(self._held.enter_context(reserve_port()))

    def folders(self) -> dict[str, str]:
        """The folders in use, by their variables."""
        folders = {}
        if "tmp" in vars(self):
            folders["tmp"] = self.tmp
        if self.folder != "/":
            folders["dir"] = self.folder
        return folders

    def start(self, target: Target | None) -> None:
        """Start the server and greet it. One that does not come up leaves a `refusal`, which a test may be expecting.

        After `stop` it may be started again. It then keeps its folder, its port and the saved variables.
        """
        if self.server is None:
            self._write_files()
        self.script.forget_requests()
        launch = self.launch_for(target)
        self._secrets.add(launch.secrets())
        self.server = Server(launch, self.processes, checks_of(self.settings.get("checks", {})))
        try:
            self.client = self.server.connect(self.settings.get("protocol"), self.script.answers())
        except McpFault as fault:
            self.refusal = fault
            self.exited_at_start = fault.kind in ("startup", "crash") and self.server.exit_code is not None
            return
        self.workbench = Workbench(self.client)
        server_info = self.client.server_info or {}
        self.label = str(server_info.get("name") or self.label)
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
        config = self.settings.get("config_text")
        if config is not None:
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

    def launch_for(self, target: Target | None) -> Launch:
        written, expand = self.settings.get("server", {}), self.variables.text
        command, url = self._command_and_url(written, target)
        env = dict(self._env)
        has_config = self.settings.get("config_text") is not None
        if has_config:
            env["WORKBENCH_CONFIG"] = self._config()
        if command and (has_config or _PORT in url):
            env["PORT"] = self.port
        env |= {name: expand(value) for name, value in written.get("env", {}).items()}
        cwd = self.folder
        if written.get("cwd"):
            cwd = os.path.join(cwd, expand(written["cwd"]))
        container = None
        if self.settings.get("isolation") == "container":
            container = Container(readable=(self._root, self.folder), writable=(self.tmp,))
        return Launch(
            command=tuple(command),
            url=expand(url) if url else None,
            env=env,
            cwd=cwd,
            headers={name: expand(value) for name, value in written.get("headers", {}).items()},
            startup_timeout_s=written.get("startup_timeout_s", STARTUP_TIMEOUT_S),
            exit_timeout_s=written.get("exit_timeout_s", EXIT_TIMEOUT_S),
            container=container,
            type=written.get("type"),
            oauth=OAuth.of(self.variables.value(written["oauth"])) if written.get("oauth") else None,
            on_issue=self._secrets.add,
        )

    def _command_and_url(self, written: Mapping[str, Any], target: Target | None) -> tuple[list[str], str]:
        """The command, expanded, and the URL as it is written. Either may be empty."""
        replacement = target.settings.get("server") if target else None
        words = replacement or written.get("command", ())
        given_to_it = [*words, *written.get("env", {}).values()]
        url = written.get("url", "")
        if replacement:
            command = resolve_command([self._with_own_variables(word) for word in words], self._root)
            # The file's URL leads to the target's server only if both have the test's port.
            is_told_the_port = any(_PORT in text for text in given_to_it)
            if not (is_told_the_port and _PORT in url):
                url = ""
        else:
            command = [self.variables.text(word) for word in words]
        kind = written.get("type")
        if not url and kind != "stdio" and any(_PORT in text.replace(_ESCAPED_PORT, "") for text in given_to_it):
            url = f"http://127.0.0.1:{_PORT}/{'sse' if kind == 'sse' else 'mcp'}"
        if not (command or url):
            raise AssayError("the test names no server", help="give `server` in the file, or in a target")
        return command, url

    def _with_own_variables(self, word: str) -> str:
        """A word of a target's command, in which the environment's variables have been expanded already."""
        for name in ("tmp", "port", "config", "dir"):
            reference = f"${{{name}}}"
            if reference in word:
                word = word.replace(reference, self.variables.text(reference))
        return word


class SharedServer(Fixture):
    """The one server of a file with `reuse: true`.

    The first test that needs it starts it, so that a failure to start is explained like any other.
    """

    def __init__(self, context: FixtureContext) -> None:
        self.settings = context.settings
        self.instance: ServerInstance | None = None
        self.obstacle: Verdict | None = None
        """What every further test gets, once the server has failed to start."""
        self.stopped_by = ""
        """The name of the case that met that obstacle."""
        self.lost_in: str | None = None
        """The last test in which the server broke, and after which it was started again."""
        self.has_listed_tools = False
        self._context = context
        self._test_file = ""

    def setup(self) -> Self:
        return self

    def instance_for(self, test_file: str) -> ServerInstance:
        if self.instance is None:
            context, self._test_file = self._context, test_file
            self.instance = ServerInstance(
                self.settings, test_file, request=context.request, env=context.env, processes=context.processes
            )
        return self.instance

    def teardown(self) -> None:
        instance, context = self.instance, self._context
        if instance is None:
            return
        was_sound = instance.connected and not self.obstacle
        try:
            faults = _last_look(instance) if was_sound else []
            faults += instance.stop()
        finally:
            instance.close()
        complaints = [fault.message for fault in faults if was_sound or fault.kind != "crash"]
        if was_sound:
            complaint = instance.script.take_requests(instance.client.server_requests)
            if complaint:
                complaints.append(complaint)
        server = instance.server
        if complaints and server:
            context.stderr = server.stderr()
            context.details["excerpt"] = {"title": TRANSCRIPT, "text": server.transcript.text()}
            raise AssayError("\n".join(complaints), self._test_file)
        if was_sound:
            # Not a failure: the tests that would have used them may not have been selected.
            for unused in instance.script.unused_answers():
                context.warn(Problem(unused, self._test_file))
        if server and server.watcher:
            for warning in server.watcher.take_warnings():
                context.warn(Problem(warning, self._test_file))


def _last_look(instance: ServerInstance) -> list[McpFault]:
    """Ask once more: a crash just after the last reply would else pass for an exit on end of input."""
    try:
        if "tools" in instance.client.capabilities:
            instance.client.request("tools/list", timeout_s=_LAST_LOOK_S)
    except McpFault as fault:
        return [fault]
    return []
