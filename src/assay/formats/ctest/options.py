"""ctest's options."""

from typing import Any, NamedTuple

from assay import Option, TestSpec


class Invocation(NamedTuple):
    """What `assay ctest` was asked for, where assay's own options cannot say it."""

    folder: str
    """Where ctest would start. It is absolute."""
    filters: tuple[str, ...]
    """ctest's flags that select tests, each followed by its value. -U, which has none, comes last."""
    failed: tuple[str, ...]
    """Under --rerun-failed, the names of the tests to run."""
    shuffled: bool


def _left_out(invocation: Invocation | None, spec: TestSpec) -> str | None:
    return "left out by ctest's flags" if spec.settings.get("left_out") else None


INVOCATION: Option[Invocation | None] = Option(
    "ctest_invocation", type=Invocation, stage="select", affects_verdict=False, leaves_out=_left_out
)
CONFIGURATION: Option[str | None] = Option(
    "--ctest-config", metavar="NAME", help="The configuration, such as Debug.", stage="collect"
)
OPTIONS: list[Option[Any]] = [
    CONFIGURATION,
    INVOCATION,
    Option(
        "--ctest-resource-spec-file",
        metavar="FILE",
        help="--resource-pool-file.",
        stage="plan",
        affects_verdict=False,
        implies=lambda file: {"pool_file": file},
    ),
    Option(
        "--output-on-failure",
        help="--show-capture oe.",
        flag=True,
        stage="show",
        affects_verdict=False,
        implies=lambda _: {"show_capture": "oe"},
    ),
]
