"""`[desktop]` and `[desktop.model]` in assay.toml."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from assay import AssayError, Request
from assay.files.paths import within
from assay.files.toml import Table
from assay.formats.desktop.frames import Box
from assay.formats.desktop.options import MODEL, MODEL_URL

_DEFAULT_MONITORS = (Box(0, 0, 1280, 800), Box(1280, 0, 1280, 800))
_GEOMETRY = re.compile(r"([1-9][0-9]{0,4})x([1-9][0-9]{0,4})\+?([+-][0-9]{1,5})\+?([+-][0-9]{1,5})")
_DEFAULT_WAIT_S = 5.0
_MOST_MONITORS = 16
_LONGEST_SIDE = 16384

_VENDOR_HOSTS = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}
_CHOICES = {"api": tuple(_VENDOR_HOSTS), "tool_calls": ("auto", "json", "narrow")}
_COUNTS = ("max_calls", "max_tokens", "max_reply_tokens")
_URL_REMEDY = "write it as in http://127.0.0.1:8080/v1; a key belongs in the variable that key_variable names"


class App(NamedTuple):
    name: str
    command: tuple[str, ...]
    title: str
    """A part of its window's title."""
    env: Mapping[str, str] = {}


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
        if self.url:
            is_claude = urlsplit(self.url).hostname == _VENDOR_HOSTS["anthropic"]
        else:
            is_claude = self.name.startswith("claude")
        return "anthropic" if is_claude else "openai"

    @property
    def is_vendor_hosted(self) -> bool:
        return not self.url or urlsplit(self.url)[:2] == ("https", _VENDOR_HOSTS[self.protocol])

    @property
    def variable(self) -> str | None:
        """The variable that holds the key. A vendor's key goes to no other server unless the user names it."""
        if self.key_variable:
            return self.key_variable
        return f"{self.protocol.upper()}_API_KEY" if self.is_vendor_hosted else None

    def with_flags(self, *, model: str | None = None, model_url: str | None = None) -> ModelSettings:
        name = model or self.name
        url = model_url or self.url
        if url and not _is_plain_url(url):
            raise AssayError("--model-url must be an http(s) URL without a login or a query", help=_URL_REMEDY)
        if model_url and not name:
            raise AssayError("--model-url needs the name of a model", help="add --model NAME")
        changed = dataclasses.replace(self, name=name, url=url)
        # A key that was named for one server is not meant for another.
        if (self.name or self.url) and changed._server != self._server:
            return dataclasses.replace(changed, key_variable=None)
        return changed

    @property
    def _server(self) -> str | None:
        return _VENDOR_HOSTS[self.protocol] if self.is_vendor_hosted else self.url


@dataclass(frozen=True, slots=True)
class DesktopSettings:
    monitors: tuple[Box, ...] = _DEFAULT_MONITORS
    """The first is the primary."""
    apps: Mapping[str, App] = field(default_factory=dict)
    results: str | None = None
    """From the root, if assay.toml names it. See `results_for`."""
    plans: str | None = None
    """From the root: the folder for plans and baselines, if they are not beside their scenarios."""
    model: ModelSettings = field(default_factory=ModelSettings)
    trusted_models: tuple[str, ...] = ()
    """The names of the models whose lessons need no review."""
    wait_s: float = _DEFAULT_WAIT_S
    allow_commands: bool = False
    screen: Literal["private", "own"] = "private"
    root: str = "."

    def app_named(self, text: str) -> App | None:
        wanted = text.strip().casefold()
        return next((app for name, app in self.apps.items() if name.casefold() == wanted), None)

    def unknown_target(self, target_app: str | None) -> str | None:
        """The Target App, if it asks for an application and names none that is configured."""
        if not target_app or re.match(r"(?i)(none|n/a|any|all|system|desktop)\b", target_app):
            return None
        return None if self.apps_in(target_app) else target_app

    def apps_in(self, target_app: str | None) -> list[App]:
        """The configured applications that a Target App names, in its order. "None (opens Notepad)" names none."""
        text = target_app or ""
        if whole := self.app_named(text):
            return [whole]
        if re.match(r"\s*none\b", text, re.I):
            return []
        found = {}
        # Longest first, so that "Notepad++" is not also taken for "Notepad".
        for name in sorted(self.apps, key=len, reverse=True):
            if match := re.search(rf"(?<![\w+]){re.escape(name)}(?![\w+])", text, re.I):
                found[match.start()] = self.apps[name]
                text = text[: match.start()] + "\0" * len(match[0]) + text[match.end() :]
        return [found[start] for start in sorted(found)]

    def results_for(self, file: str) -> str:
        """The results folder for a scenario file, given absolute or from the root."""
        if self.results:
            return os.path.normpath(os.path.join(self.root, self.results))
        folder = os.path.dirname(os.path.normpath(os.path.join(self.root, file)))
        while folder != self.root and within(folder, self.root):
            folder, name = os.path.split(folder)
            if name == "scenarios":
                return os.path.join(folder, "results")
        return os.path.join(self.root, "results")


def settings_of(request: Request) -> DesktopSettings:
    """The request's `[desktop]`, with the request's own root: a cluster's worker may have a copy of the project."""
    settings: DesktopSettings = request.settings.get("desktop") or DesktopSettings()
    return dataclasses.replace(settings, root=request.root)


def model_settings_of(request: Request) -> ModelSettings:
    """`[desktop.model]`, with what --model and --model-url override."""
    return settings_of(request).model.with_flags(model=request.option(MODEL), model_url=request.option(MODEL_URL))


def parse_settings(table: Table, root: str) -> DesktopSettings:
    screen = table.text("screen")
    if screen not in (None, "private", "own"):
        raise table.error("screen", 'must be "private" or "own"')
    settings = DesktopSettings(
        monitors=_monitors(table),
        apps=_apps(table.table("apps")),
        results=table.text("results"),
        plans=table.text("plans"),
        model=_model_settings(table.table("model")),
        trusted_models=tuple(table.texts("trusted_models")),
        wait_s=table.duration("wait") or table.duration("wait_s") or _DEFAULT_WAIT_S,
        allow_commands=table.flag("allow_commands"),
        screen="own" if screen == "own" else "private",
        root=root,
    )
    table.refuse_the_rest()
    return settings


def _monitors(table: Table) -> tuple[Box, ...]:
    texts = table.texts("monitors")
    if "monitors" not in table.names():
        return _DEFAULT_MONITORS
    if not 1 <= len(texts) <= _MOST_MONITORS:
        raise table.error("monitors", f"must list from 1 to {_MOST_MONITORS} monitors")
    boxes = []
    for text in texts:
        if not (match := _GEOMETRY.fullmatch(text)):
            raise table.error("monitors", f"cannot hold {text!r}", 'write WIDTHxHEIGHT+X+Y, as in "1280x800+0+0"')
        width, height, x, y = map(int, match.groups())
        if min(x, y) < 0 or max(x + width, y + height) > _LONGEST_SIDE:
            remedy = f"an X11 desktop begins at +0+0; keep within {_LONGEST_SIDE} pixels of that"
            raise table.error("monitors", f"puts {text!r} off the desktop", remedy)
        boxes.append(Box(x, y, width, height))
    return tuple(boxes)


def _apps(tables: Table) -> dict[str, App]:
    apps: dict[str, App] = {}
    for name in tables.names():
        if not name.strip() or name.casefold() in map(str.casefold, apps):
            raise tables.error(name, "needs a name of its own", "letter case does not tell applications apart")
        table = tables.table(name)
        command, title, env = table.texts("command"), table.text("title"), table.table("env")
        table.refuse_the_rest()
        if not (command and command[0]):
            raise tables.error(name, "needs a command", 'add one, as in command = ["mousepad"]')
        apps[name] = App(name, tuple(command), title or name, {key: env.text(key) or "" for key in env.names()})
    return apps


def _model_settings(table: Table) -> ModelSettings:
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
