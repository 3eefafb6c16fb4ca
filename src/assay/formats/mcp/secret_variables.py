"""The variables that a recording has in place of secrets."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, urlsplit

from assay import secrets_in
from assay.formats.mcp.exchange import Exchange
from assay.protocols.mcp.server import Launch

URL_VARIABLE = "MCP_URL"


def header_parts(name: str, value: str) -> tuple[str, str, str]:
    """The scheme with its space, as in `Bearer `; the rest; and the variable that stands for the rest."""
    scheme = match[0] if (match := re.match(r"(?i)(?:Bearer|Basic|Token) +", value)) else ""
    return scheme, value[len(scheme) :], _variable_for(name)


def url_is_private(url: str) -> bool:
    return "@" in url or "?" in url


def secret_variables(exchange: Exchange, launch: Launch, given_variables: Iterable[str]) -> dict[str, str]:
    """Each secret, with the variable that stands for it."""
    env = {**os.environ, **launch.env}
    found = secrets_in(env) | launch.secrets() | _sent_secrets(exchange)
    for name in given_variables:
        found |= dict.fromkeys(secrets_in({"secret": env[name]}), name)
    variables = {value: name for value, name in _named_already(launch) if value in found}
    if launch.url and url_is_private(launch.url):
        variables[launch.url] = URL_VARIABLE
    for value, name in found.items():
        if value in variables:
            continue
        if env.get(name) == value and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            variables[value] = name
        else:
            variables[value] = _unused(_variable_for(name), set(variables.values()))
    return variables


def _named_already(launch: Launch) -> Iterator[tuple[str, str]]:
    """Values that take the name of their header, or of their part of the URL."""
    url = urlsplit(launch.url or "")
    yield url.password or "", "MCP_PASSWORD"
    for name, value in parse_qsl(url.query):
        yield value, _variable_for(name)
    for name, value in launch.headers.items():
        yield header_parts(name, value)[1:]


def _sent_secrets(exchange: Exchange) -> dict[str, str]:
    """Without those that the server handed out itself, which a test saves from the reply."""
    found = secrets_in(exchange.answers)
    for index, call in enumerate(exchange.calls):
        for value, name in secrets_in(call.params).items():
            spelled = json.dumps(value)[1:-1]
            if not any(spelled in json.dumps(earlier.reply) for earlier in exchange.calls[:index]):
                found.setdefault(value, name)
    return found


def _variable_for(name: str) -> str:
    return "MCP_" + re.sub(r"\W", "_", name or "secret", flags=re.ASCII).upper()


def _unused(name: str, taken: set[str]) -> str:
    return name if name not in taken else _unused(f"{name}_", taken)
