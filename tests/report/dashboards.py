"""A loopback listener that answers as CDash and GitLab do, and CDash's files as plain data."""

import contextlib
import functools
import http.server
import threading
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import xmlschema

from harness import REPOSITORY, skip_without

ACCEPTED = '<cdash version="3.9"><status>OK</status><message></message><buildId>42</buildId></cdash>'


class Heard(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.heard.append(Heard(self.command, url.path, dict(parse_qsl(url.query)), dict(self.headers), body))
        usual = (200, ACCEPTED, {}) if self.command == "PUT" else (201, '{"id": 1}', {})
        status, text, headers = self.server.answer or usual
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_PUT

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def listening(host="127.0.0.1"):
    with http.server.ThreadingHTTPServer((host, 0), Handler) as server:
        server.heard, server.answer, server.url = [], None, f"http://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@functools.cache
def schema(name):
    path = REPOSITORY.parent / f"shared/corpus/cdash-schemas/{name}.xsd"
    return xmlschema.XMLSchema(path) if path.exists() else skip_without("../shared/corpus/cdash-schemas")


def cases_in(content):
    """The <Test> elements of a document, by name."""
    return {test.findtext("Name"): test for test in ElementTree.fromstring(content).findall("Testing/Test")}


def statuses_in(content):
    return {name: test.get("Status") for name, test in cases_in(content).items()}


def measured(test):
    return {one.get("filename") or one.get("name"): one.findtext("Value") for one in test.iter("NamedMeasurement")}
