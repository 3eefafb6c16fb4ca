"""Which server a case goes to: its target's `uri`, else --uri, else a private mongod."""

from typing import NamedTuple

from assay import Fixture, FixtureContext, Request, Target
from assay.formats.docdb.options import URI
from assay.formats.docdb.server import INSTALL, PrivateServer, find_mongod

NO_SERVER = f"there is no server: give --uri URI or a target with a uri, or put mongod on PATH ({INSTALL})"
NO_URI = "the target has a service, but no uri: give it the uri that its service listens at"


class Private(NamedTuple):
    uri: str
    folder: str


def given_uri(request: Request, target: Target | None) -> str | None:
    """An empty one is still given: falling back from it would pass off our mongod as the user's server."""
    uri: str | None = target.settings.get("uri") if target else None
    return request.option(URI) if uri is None else uri


def may_fall_back(request: Request, target: Target | None) -> bool:
    """A target with a service names a server of its own, and our mongod must not be scored under its name."""
    return given_uri(request, target) is None and not (target and target.service)


class FallbackServer(Fixture):
    """One for each target, with its variables. Its value is None if it is not wanted, or there is no mongod."""

    def __init__(self, context: FixtureContext) -> None:
        self._context = context
        self._server = PrivateServer(context.processes, context.env)

    def setup(self) -> Private | None:
        context = self._context
        if not (may_fall_back(context.request, context.target) and find_mongod(context.env)):
            return None
        return Private(self._server.start(), self._server.folder)

    def teardown(self) -> None:
        self._server.stop()
