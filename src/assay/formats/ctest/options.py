"""ctest's options."""

from typing import Any

from assay import Option

CONFIGURATION: Option[str | None] = Option(
    "--ctest-config", metavar="NAME", help="The configuration, such as Debug.", stage="collect"
)
OPTIONS: list[Option[Any]] = [
    CONFIGURATION,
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
