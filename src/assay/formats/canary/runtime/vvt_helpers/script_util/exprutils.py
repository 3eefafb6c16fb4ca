"""Conditions, as directives write them, asked of the running case."""

import importlib
from typing import Any


def current_case() -> Any:
    return importlib.import_module("vvtest_util")


def _holds(key: str, expression: str) -> bool:
    from assay.formats.canary.declarations import condition_holds

    return condition_holds(
        ((key, expression),), options=current_case().OPTIONS, parameters=current_case().PARAM_DICT, loose=True
    )


def platform_expr(expression: str) -> bool:
    return _holds("platforms", expression)


def option_expr(expression: str) -> bool:
    return _holds("options", expression)


def parameter_expr(expression: str) -> bool:
    return _holds("parameters", expression)
