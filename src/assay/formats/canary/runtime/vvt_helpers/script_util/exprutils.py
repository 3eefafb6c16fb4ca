"""Conditions, as directives write them, asked of the running case."""

import importlib
import sys
from typing import Any


def current_case() -> Any:
    return importlib.import_module("vvtest_util")


def _holds(key: str, expression: str) -> bool:
    from assay.formats.canary.declarations import condition_holds

    case, when = current_case(), ((key, expression),)
    # Under Canary's dialect the platform has several names, and this is only one of them.
    platform = None if sys.platform == case.PLATFORM else case.PLATFORM
    return condition_holds(when, options=case.OPTIONS, platform=platform)


def platform_expr(expression: str) -> bool:
    return _holds("platforms", expression)


def option_expr(expression: str) -> bool:
    return _holds("options", expression)


def parameter_expr(expression: str) -> bool:
    from assay.compare.expressions import parse_comparisons
    from assay.formats.canary.reading.vvt_syntax import plain_comparisons

    holds = parse_comparisons(plain_comparisons(expression), each_alone=True)
    return holds(current_case().PARAM_DICT, loose=True)
