"""`[desktop.model]` in assay.toml, and the flags that override it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any
from urllib.parse import urlsplit

from assay import AssayError
from assay.files.toml import Table

_MAKERS = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}
_CHOICES = {"api": tuple(_MAKERS), "tool_calls": ("auto", "json", "narrow")}
_COUNTS = ("max_calls", "max_tokens", "max_reply_tokens")
_URL_REMEDY = "write it as in http://127.0.0.1:8080/v1; a key belongs in the variable that key_variable names"


@dataclass(frozen=True, slots=True)
class ModelSettings:
    _: KW_ONLY
    name: str = ""
    """Empty where no model is configured."""
    url: str | None = None
    api: str | None = None
    key_variable: str | None = None
    vision: bool | None = None
    tool_calls: str = "auto"
    timeout_s: float = 120.0
    max_calls: int = 100
    max_tokens: int = 500_000
    max_reply_tokens: int = 4096

    @property
    def protocol(self) -> str:
        if self.api:
            return self.api
        is_claude = urlsplit(self.url).hostname == _MAKERS["anthropic"] if self.url else self.name.startswith("claude")
        return "anthropic" if is_claude else "openai"

    @property
    def is_at_its_maker(self) -> bool:
        return not self.url or urlsplit(self.url)[:2] == ("https", _MAKERS[self.protocol])

    @property
    def variable(self) -> str | None:
        """Where the key is. A maker's key goes to no other server unless the user names it."""
        return self.key_variable or (f"{self.protocol.upper()}_API_KEY" if self.is_at_its_maker else None)

    def with_flags(self, extra: Mapping[str, Any]) -> ModelSettings:
        name, url = extra.get("model") or self.name, extra.get("model_url") or self.url
        if url and not _is_plain_url(url):
            raise AssayError("--model-url must be an http(s) URL without a login or a query", help=_URL_REMEDY)
        if url and not name and extra.get("model_url"):
            raise AssayError("--model-url needs the name of a model", help="add --model NAME")
        # A key that was named for one server is not meant for another.
        key_variable = None if self.url and url != self.url else self.key_variable
        return dataclasses.replace(self, name=name, url=url, key_variable=key_variable)


def read_model(table: Table) -> ModelSettings:
    for key in {"key", "api_key"}.intersection(table.names()):
        raise table.error(key, "must not be stored", "put the key in a variable, and name that in key_variable")
    given: dict[str, Any] = {key: table.text(key) for key in ("name", "url", "key_variable", *_CHOICES)}
    given |= {key: table.count(key) for key in _COUNTS}
    vision = table.flag("vision")
    given |= {"timeout_s": table.duration("timeout"), "vision": vision if "vision" in table.names() else None}
    table.refuse_the_rest()
    for key, choices in _CHOICES.items():
        if given[key] not in (None, *choices):
            raise table.error(key, "must be " + " or ".join(f'"{choice}"' for choice in choices))
    for key in _COUNTS:
        if given[key] == 0:
            raise table.error(key, "must be above 0")
    if given["url"] is not None and not _is_plain_url(given["url"]):
        raise table.error("url", "must be an http(s) URL without a login or a query", _URL_REMEDY)
    if given["key_variable"] is not None and not re.fullmatch(r"[A-Za-z_]\w*", given["key_variable"]):
        raise table.error("key_variable", "must be the name of an environment variable, not the key itself")
    return ModelSettings(**{key: value for key, value in given.items() if value is not None})


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_place = bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return has_place and url.scheme in ("http", "https") and "@" not in url.netloc and not url.query
