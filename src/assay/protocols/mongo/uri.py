"""The parts of a MongoDB URI, split without loading the driver."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from assay.model.problems import AssayError
from assay.model.secrets import Secrets, secrets_in

_HOST = r"(?:\[[0-9A-Fa-f:.]+\]|[\w.%-]+)(?::\d{1,5})?"
# Strict about `@`, or a piece of a badly escaped password could be taken for something that may be shown.
# Azure's URIs end in `appName=@account@`.
_OPTION = r"(?:(?i:appName)=[^&]*|\w+=[^&@]*)"
_URI = (
    rf"(?P<scheme>mongodb(?:\+srv)?)://(?:(?P<login>[^@/?]+)@)?(?P<hosts>{_HOST}(?:,{_HOST})*)"
    rf"(?:/(?P<database>[^?@/]*))?(?:\?(?P<options>(?:{_OPTION}(?:&{_OPTION})*&?)?))?"
)
_DEFAULT_PORT = 27017
_OLD_NAMES = {"ssl_ca_certs": "tlsCAFile"}
_NEEDLESS_OPTIONS = ("appname", "retrywrites", "retryreads", "maxidletimems")


@dataclass(frozen=True, slots=True)
class MongoUri:
    scheme: str
    login: str = field(repr=False)
    hosts: str
    database: str
    options: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "MongoUri":
        match = re.fullmatch(_URI, text.strip())
        if not match or not all(0 < int(port) < 2**16 for port in re.findall(r":(\d+)(?:,|$)", match["hosts"])):
            raise AssayError(
                "the URI is not of the form mongodb://[USER:PASSWORD@]HOST[:PORT][/DATABASE][?OPTION=VALUE&...]",
                help="in a user's name or a password, write @ : / ? % as %40 %3A %2F %3F %25",
            )
        parts = match.groupdict("")
        pairs = (option.split("=", 1) for option in parts["options"].split("&") if option)
        options = tuple((_OLD_NAMES.get(name, name), value) for name, value in pairs)
        return cls(parts["scheme"], parts["login"], parts["hosts"], parts["database"], options)

    @property
    def address(self) -> str:
        return f"{self.scheme}://{self.hosts}"

    @property
    def default_database(self) -> str | None:
        return unquote(self.database) or None

    def with_secrets(self) -> str:
        login = f"{self.login}@" if self.login else ""
        query = "&".join(f"{name}={value}" for name, value in self.options)
        return f"{self.scheme}://{login}{self.hosts}/{self.database}?{query}".removesuffix("?")

    def hide_secrets(self, text: str) -> str:
        return Secrets(secrets_in({"uri": self.with_secrets()})).hide(text)

    @property
    def plain_endpoint(self) -> tuple[str, int] | None:
        """The host and port, if a bare socket is all that the URI asks for."""
        match = re.fullmatch(r"([\w.-]+)(?::(\d+))?", self.hosts)
        needs_driver = any(name.lower() not in _NEEDLESS_OPTIONS for name, _ in self.options)
        if not match or needs_driver or self.login or self.scheme != "mongodb":
            return None
        return match[1], int(match[2] or _DEFAULT_PORT)
