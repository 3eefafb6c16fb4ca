"""The options of desktop scenarios."""

from collections.abc import Callable, Iterable
from typing import Any

from assay import Option, TestSpec

SHOW: Option[bool] = Option("--show", help="Watch scenarios on their desktop.", flag=True, affects_verdict=False)
OWN_SCREEN: Option[bool] = Option("--own-screen", help="Run scenarios on your own screen.", flag=True)
ALLOW_COMMANDS: Option[bool] = Option("--allow-commands", help="Run scenarios' code fences.", flag=True)
MODEL: Option[str | None] = Option("--model", metavar="NAME", help="A language model for scenarios' prose.")
MODEL_URL: Option[str | None] = Option("--model-url", metavar="URL", help="Its OpenAI-compatible server.")


def _any_of(texts: Iterable[str]) -> str:
    return ",".join(texts).upper()


def _by_label(kind: str) -> Callable[[str | None, TestSpec], str | None]:
    """A filter by tags: a case needs any one of the words, in any letter case."""

    def leaves_out(text: str | None, spec: TestSpec) -> str | None:
        wanted = set((text or "").casefold().replace(",", " ").split())
        if wanted.isdisjoint(map(str.casefold, spec.tags)):
            return f"is not of {kind} {text}"
        return None

    return leaves_out


def _label_option(kind: str, example: str) -> Option[str | None]:
    return Option(
        f"--{kind}",
        metavar="A,B",
        help=f"Select scenarios: {example}.",
        multiple=True,
        type=str,
        parse=_any_of,
        stage="select",
        affects_verdict=False,
        leaves_out=_by_label(kind),
    )


CATEGORY = _label_option("category", "MOUSE")
PRIORITY = _label_option("priority", "P1")
OPTIONS: list[Option[Any]] = [CATEGORY, PRIORITY, SHOW, OWN_SCREEN, ALLOW_COMMANDS, MODEL, MODEL_URL]
