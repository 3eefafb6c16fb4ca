"""The one HTTP client, against real servers on loopback."""

import contextlib
import http.server
import ssl
import subprocess
import threading

import pytest

from assay.process.http_client import HttpAddress, HttpClient
from harness import require


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/")
        self.end_headers()
        self.wfile.write(f"{self.path} {self.headers['Authorization']}".encode())


@contextlib.contextmanager
def serving(tls=None):
    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def get(url):
    client = HttpClient(HttpAddress(url, {}))
    with client.request(client.connect(30), "GET", client.address.headers) as response:
        return response.status, response.read().decode()


def test_a_request_goes_straight_to_its_address_and_follows_no_redirect(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "")

    with serving() as port:
        assert get(f"http://a:b@127.0.0.1:{port}/x y?q=1") == (200, "/x%20y?q=1 Basic YTpi")
        assert get(f"http://127.0.0.1:{port}/moved") == (302, "/moved None")


def test_https_needs_a_trusted_certificate_for_the_host(tmp_path, monkeypatch):
    require("openssl")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with serving(tls) as port:
        with pytest.raises(OSError, match="certificate verify failed"):
            get(f"https://127.0.0.1:{port}/")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert get(f"https://127.0.0.1:{port}/") == (200, "/ None")
        with pytest.raises(OSError, match="mismatch"):
            get(f"https://localhost:{port}/")
