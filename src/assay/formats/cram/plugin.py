"""The declaration of cram files, and telling them from other files whose names end in `.t`."""

import dataclasses
import json
import os
import re
import shutil
from collections.abc import Iterable
from typing import Self

import assay

from .settings import DEFAULT_SHELL, OPTIONS, TARGET_SHELL, SettingsReader
from .transcript import PROMPT, Transcript

NAME = "cram"
SUFFIX = ".t"
# A file is a whole session, and neither cram nor prysk limits it.
TIMEOUT_S = 300.0

# Lines of Perl, Raku, Terra, PHP and shell tests, which are not likely in prose.
_CODE = re.compile(
    r"""
    \A\#!(?!.*\b(?:cram|prysk)\b) | \A<\?php | ^test_description=
    | ^[ \t]*(?:use|no)[ ]+(?:strict|warnings|utf8|lib|Test\w*|v?\d[\d.]*|\w+::[\w:]+)\b.*[;(]
    | ^[ \t]*(?:use|package|require)[ ]+(?:[A-Z]\w*|\w+::[\w:]+|["'].*["']);
    | ^[ \t]*(?:(?:my|our)[ ]+[$@%(] | BEGIN\s*\{ | print[ (]+["']1\.\.)
    | ^=(?:pod|head\d|begin|encoding)\b | ^__(?:END|DATA)__
    | ^(?:local[ ]+\w+[ ]*= | (?:local[ ]+)?(?:terra|function)[ ]+[\w.:]+\()
    """,
    re.VERBOSE | re.MULTILINE,
)


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name=NAME,
            sources=[CramFile],
            policy=f"{__package__}.policy:CramPolicy",
            options=OPTIONS,
            target_keys={TARGET_SHELL: assay.Key(str, help="For cram files, the shell that runs them.")},
            templates=f"{__package__}.scaffold:SCAFFOLD",
            doctor=_doctor,
            before_search=_start_search,
            after_search=_drop_hidden,
        )
    ]


class CramFile(assay.Source):
    format = NAME
    worker_modules = (f"{__package__}.policy",)

    def __init__(self, folder: assay.Folder, file: str) -> None:
        super().__init__(folder, file)
        self._settings: SettingsReader = folder.state[NAME]
        self._data: bytes | None = None

    @classmethod
    def find(cls, folder: assay.Folder) -> Iterable[Self]:
        names = sorted(name for name in folder.entries if name.lower().endswith(SUFFIX))
        sources = [cls(folder, folder.entries[name].path) for name in names if not folder.entries[name].is_dir()]
        kinds = {source: source._kind() for source in sources}
        # Only its neighbours can say that a file with neither commands nor code is meant for us.
        wanted = {"session", "unreadable", "plain"} if "session" in kinds.values() else {"unreadable"}
        return [source for source, kind in kinds.items() if kind in wanted]

    def _kind(self) -> str:
        try:
            self._data = assay.read_bytes(self.file, self.path)
        except assay.AssayError:
            return "unreadable"
        text = self._data.decode(json.detect_encoding(self._data), "replace").replace("\r", "\n")
        prompt = PROMPT.search(text)
        # A program may quote a session, and a session may write a program. What comes first decides.
        if _CODE.search(text[: prompt.start()] if prompt else text):
            return "code"
        return "session" if prompt else "plain"

    def collect(self, context: assay.Collection) -> Iterable[assay.UnresolvedSpec]:
        settings = self._settings.of(os.path.dirname(self.file))
        data = assay.read_bytes(self.file, self.path) if self._data is None else self._data
        transcript = Transcript(data, self.path, indent=settings.indent, dos2unix=settings.dos2unix)
        for warning in transcript.warnings:
            context.warn(warning)
        yield assay.UnresolvedSpec(
            name=self.name, settings=dataclasses.asdict(settings), timeout_s=TIMEOUT_S, timeout_is_default=True
        )


def _start_search(collector: assay.Collector) -> None:
    collector.state[NAME] = SettingsReader(collector.request)


def _drop_hidden(collector: assay.Collector) -> None:
    """As in cram, a file or folder whose name begins with a dot is run only if it is named."""

    def is_hidden(source: assay.Source) -> bool:
        if source.format != NAME or "/." not in source.file:
            return False
        starts = [start for start in (source.base, *collector.named_paths) if f"{source.file}/".startswith(f"{start}/")]
        return bool(starts) and all("/." in source.file.removeprefix(start) for start in starts)

    collector.sources = [source for source in collector.sources if not is_hidden(source)]


def _doctor() -> list[assay.Check]:
    if shutil.which(DEFAULT_SHELL):
        return [assay.Check(NAME, "can run")]
    return [assay.Check(NAME, f"there is no {DEFAULT_SHELL}", "name another shell with --cram-shell")]
