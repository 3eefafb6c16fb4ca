"""A script's command line, its logger, and its directory as a job shows it."""

import argparse
import contextlib
import logging
from pathlib import Path
from typing import IO, Any


class _Parser(argparse.ArgumentParser):
    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, rest = self.parse_known_args(args, namespace)
        parsed.extra_args = rest
        return parsed


def make_argument_parser() -> argparse.ArgumentParser:
    """What it does not know lands in `extra_args`."""
    parser = _Parser(allow_abbrev=False)
    parser.add_argument("--stage", default="run")
    parser.add_argument("--baseline", action="store_true")
    analysis = parser.add_mutually_exclusive_group()
    for flag in ("-a", "--analyze", "--execute-analysis-sections"):
        analysis.add_argument(flag, action="store_true")
    return parser


make_std_parser = make_argument_parser


def get_logger(name: str | None = None) -> logging.Logger:
    top = logging.getLogger("canary")
    if not top.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
        top.addHandler(handler)
        top.setLevel(logging.INFO)
        top.propagate = False
    return top.getChild(name) if name else top


class Workspace:
    def __init__(self, directory: str) -> None:
        self.dir = Path(directory)

    def joinpath(self, *parts: str) -> Path:
        return self.dir.joinpath(*parts)

    def openfile(self, name: str, mode: str = "r") -> IO[Any]:
        return self.joinpath(name).open(mode)

    def enter(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.chdir(self.dir)
