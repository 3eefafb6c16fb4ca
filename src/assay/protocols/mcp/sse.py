"""The HTTP+SSE transport of 2024-11-05: one stream carries all that the server says, and names where to POST."""

from urllib.parse import urljoin

from assay.process.http_client import HttpAddress, InvalidAddress
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.streamable_http import EVENT_STREAM, HttpExchange, HttpTransport
from assay.protocols.mcp.transport import TimeLimit


class SseTransport(HttpTransport):
    """The HTTP+SSE transport. `open` comes before any message."""

    def open(self, limit: TimeLimit) -> None:
        """Open the stream, and wait until it has named the endpoint for messages."""
        stream = HttpExchange("GET", "the request for its event stream", None)
        self._begin(stream, {"Accept": EVENT_STREAM}, None)
        limit.wait(lambda: stream.events.endpoint is not None or stream.has_ended)
        if stream.events.endpoint is None:
            stream.abandon()
            raise self._why_no_endpoint(stream, limit)
        endpoint = endpoint_address(self._address, stream.events.endpoint)
        self._transcript.note(f"HTTP+SSE: messages go to {endpoint.display_url}")
        self._client = self._client.at(endpoint)

    def agree(self, revision: str) -> None:
        """Whatever the revision, a request is cancelled by a message."""
        self._headers["Mcp-Protocol-Version"] = revision

    def listen(self, limit: TimeLimit) -> None:
        """The one stream is open already."""

    def _hang_up_on(self, request_id: object) -> None:
        """A request has no stream of its own."""

    def _why_no_endpoint(self, stream: HttpExchange, limit: TimeLimit) -> McpFault:
        url = self._address.display_url
        if stream.status and not stream.is_success:
            return self._refusal(stream)
        if stream.status and not stream.is_stream:
            kind = self._transcript.quote(stream.content_type)
            return McpFault("http", f"{url} answered GET with Content-Type {kind}, not with an event stream")
        if stream.failure and not stream.status:
            return McpFault("http", f"{stream.subject} at {url} failed: {stream.failure}")
        return McpFault("http", f"the event stream at {url} sent no `endpoint` event {limit.phrase}")

    def _conclude(self, exchange: HttpExchange, awaited: object) -> bytes | None:
        if exchange.verb == "GET":
            why = f": {exchange.failure}" if exchange.failure else ""
            raise McpFault("http", f"the server closed its event stream while it was still needed{why}")
        if exchange.status and not exchange.is_success:
            raise self._refusal(exchange)
        if not exchange.status:
            raise McpFault("http", f"{exchange.subject} at {self._address.display_url} failed: {exchange.failure}")
        return None


def endpoint_address(stream: HttpAddress, named: str) -> HttpAddress:
    """Where the `endpoint` event says to POST. Credentials go there too, so it must be the stream's own origin."""
    try:
        endpoint = HttpAddress(urljoin(stream.display_url, named), {})
    except (InvalidAddress, ValueError):
        raise McpFault("http", "the server's `endpoint` event holds no URL") from None
    if endpoint.origin != stream.origin:
        message = f"the server's `endpoint` event names {endpoint.display_url}, which is not the origin of its stream"
        raise McpFault("http", message)
    return endpoint
