"""The docdb format's flags, which `assay docdb run` lists and `assay run` takes too."""

from collections.abc import Callable
from typing import Any

import click

from assay.cli.options import as_extra, together

_SWITCHES = {
    "strict": "Also compare replica-set metadata.",
    "codes_only": "Compare errors' codes, and not their texts.",
    "field_order": "Also compare the order of fields.",
    "nan_payloads": "Tell one NaN from another.",
    "use_uri_database": "Work in the URI's database, which must be empty.",
    "reload_always": "Reload the fixtures before every suite.",
}


def _keep(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    """Unlike `as_extra`, keeps 0 and the empty text."""
    if value is not None:
        context.params["extra"] = context.params.get("extra", {}) | {parameter.name: value}


def docdb_flags(*, hidden: bool) -> Callable[[Any], Any]:
    kept: dict[str, Any] = {"hidden": hidden, "callback": _keep, "expose_value": False}
    return together(
        click.option(
            "--uri",
            metavar="URI",
            envvar=None if hidden else "CTS_URI",
            help="The server.  [default: a mongod from PATH, started for the run]",
            **kept,
        ),
        click.option("--seed", metavar="N", type=int, help="Shuffle the fixtures as an earlier run did.", **kept),
        *(
            click.option(f"--{name.replace('_', '-')}", is_flag=True, hidden=hidden, help=about, **as_extra(name))
            for name, about in _SWITCHES.items()
        ),
    )
