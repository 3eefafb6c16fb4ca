"""The one server of a file with `reuse: true`."""

from typing import Self

from assay import AssayError, Fixture, FixtureContext, Problem, Verdict
from assay.formats.mcp.explaining import TRANSCRIPT
from assay.formats.mcp.instance import Instance
from assay.protocols.mcp.faults import McpFault

_LAST_LOOK_S = 5.0


class SharedServer(Fixture):
    """Started by the first test that needs it, so that a failure to start is explained like any other."""

    def __init__(self, context: FixtureContext) -> None:
        settings = context.settings
        self.settings = settings
        self.instance: Instance | None = None
        self.obstacle: Verdict | None = None
        """What every further test gets, once the server has failed to start."""
        self.lost_in: str | None = None
        """The last test in which the server broke, and after which it was started again."""
        self.has_listed_tools = False
        self._context = context
        self._test_file = ""

    def setup(self) -> Self:
        return self

    def instance_for(self, test_file: str) -> Instance:
        if self.instance is None:
            context, self._test_file = self._context, test_file
            self.instance = Instance(self.settings, test_file, context.request, context.env, context.processes)
        return self.instance

    def teardown(self) -> None:
        instance, context = self.instance, self._context
        if instance is None:
            return
        was_sound = instance.connected and not self.obstacle
        try:
            faults = [*(_last_look(instance) if was_sound else ()), *instance.stop()]
        finally:
            instance.close()
        complaints = [fault.message for fault in faults if was_sound or fault.kind != "crash"]
        if was_sound and (complaint := instance.script.take_in(instance.client.server_requests)):
            complaints.append(complaint)
        if complaints and (server := instance.server):
            context.stderr = server.stderr()
            context.details["excerpt"] = {"title": TRANSCRIPT, "text": server.transcript.text()}
            raise AssayError("\n".join(complaints), self._test_file)
        # Not a failure: the tests that would have used them may not have been selected.
        for complaint in instance.script.left_over() if was_sound else ():
            context.warn(Problem(complaint, self._test_file))


def _last_look(instance: Instance) -> list[McpFault]:
    """A crash just after the last reply would else pass for an exit on end of input."""
    try:
        if "tools" in instance.client.capabilities:
            instance.client.request("tools/list", timeout_s=_LAST_LOOK_S)
    except McpFault as fault:
        return [fault]
    return []
