"""Sending a report to a server, with a token that goes nowhere else."""

from collections.abc import Mapping

from assay.files.terminal import one_line
from assay.model.problems import AssayError
from assay.model.secrets import Secrets
from assay.process.http_client import HttpAddress, HttpClient

_TIMEOUT_S = 120
_MOST_READ = 1 << 16
_MOST_QUOTED = 300
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Uploader:
    """Sends to one service. `token_variable` is where its token comes from, for messages."""

    def __init__(self, service: str, token_variable: str, token: str, secrets: Secrets, *, allow_http: bool) -> None:
        self._service = service
        self._token_variable = token_variable
        self._token = token.strip()
        self._allow_http = allow_http
        self.secrets = secrets
        secrets.add([self._token])

    def send(self, method: str, url: str, content_type: str, body: bytes) -> str:
        """The text of the answer. Raises AssayError unless its status is one of success."""
        address = self._address(url, {"Content-Type": content_type})
        client = HttpClient(address)
        try:
            with client.request(client.connect(_TIMEOUT_S), method, address.headers, body) as response:
                status, location = response.status, response.getheader("Location", "")
                answer = response.read(_MOST_READ).decode(errors="replace")
        except OSError as error:
            message = f"the upload to {self._service} failed: {error.strerror or error}"
            raise AssayError(message, address.display_url, help="check the URL; assay uses no proxy") from None
        if 300 <= status < 400:
            message = f"{self._service} redirects to {self.quoted(location.partition('?')[0])}, and nothing was sent on"
            raise AssayError(message, address.display_url, help="if you trust that address, give it as the URL")
        if not 200 <= status < 300:
            remedy = f"check the token in {self._token_variable}" if status in (401, 403) else "check URL and project"
            message = f"{self._service} answered with status {status}: {self.quoted(answer)}"
            raise AssayError(message, address.display_url, help=remedy)
        return answer

    def quoted(self, answer: str) -> str:
        """A server's words for a message. It may repeat what it was sent."""
        return one_line(" ".join(self.secrets.hide(answer).split())[:_MOST_QUOTED])

    def _address(self, url: str, headers: Mapping[str, str]) -> HttpAddress:
        if self._token:
            headers = {**headers, "Authorization": f"Bearer {self._token}"}
        address = HttpAddress(url, headers)
        is_private = address.is_secure or address.host in _THIS_MACHINE
        if authorization := address.headers.get("Authorization"):
            self.secrets.add([authorization.partition(" ")[2]])
            if not (is_private or self._allow_http):
                remedy = "use https://, or give --allow-http on a network that you trust"
                raise AssayError("the credentials would be sent unencrypted", address.display_url, help=remedy)
        return address
