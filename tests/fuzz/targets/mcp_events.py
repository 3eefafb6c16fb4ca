"""What an MCP server sends over HTTP."""

import re

from assay.process.http_client import HttpAddress, HttpClient
from assay.protocols.mcp.streamable_http import HttpExchange
from fuzz.scripted_socket import Socket

PARSER = ["protocols/mcp/streamable_http.py"]
EXAMPLES = None
RUNS = 3_000
SEEDS = [
    b'\xef\xbb\xbf: c\r\nid: 1\r\nretry: 50\r\nevent: message\r\ndata: {"a":\r\ndata: 1}\r\n\r\nevent: x\ndata\n\n',
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nMcp-Session-Id: s\r\nContent-Length: 2\r\n\r\n{}",
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"9\r\ndata: 1\n\n\r\n0\r\n\r\n",
]
EVENT_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


def http_events(response, step=1 << 16):
    exchange, delivered = HttpExchange("POST", "the call", 1), []
    client = HttpClient(HttpAddress("http://127.0.0.1:1/", {}))
    client.connect = lambda: Socket(response, step)
    exchange.run(client, headers={}, data=b"{}", deliver=delivered.append)
    return delivered[:-1], exchange.events.last_event_id, exchange.failure


def check(data):
    """Read as a whole response, as a stream of events, and as the data of one event."""
    http_events(data)
    assert http_events(EVENT_HEAD + data) == http_events(EVENT_HEAD + data, 3), "it depends on how the bytes arrive"
    if data.strip():
        lines = re.split(rb"\r\n|\r|\n", data)
        event = b"".join(b"data: %b\r\n" % line for line in lines) + b"\r\n"
        assert http_events(EVENT_HEAD + event) == ([b"\n".join(lines)], None, None), "an event's data is changed"
