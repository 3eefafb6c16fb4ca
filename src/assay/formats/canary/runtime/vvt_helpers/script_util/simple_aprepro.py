"""A small Aprepro: each `{expression}` or `{name = expression}` in a template is replaced by its value."""

import argparse
import json
import math
import os
import random
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_AS_IN_MATH = "acos acosh asin asinh atan atan2 atanh ceil cos cosh exp floor fmod hypot log log10 log1p sin sinh sqrt"
_PREDEFINED = {
    **{name: getattr(math, name) for name in (*_AS_IN_MATH.split(), "tan", "tanh")},
    "abs": math.fabs,
    "ln": math.log,
    "nint": round,
    "sign": math.copysign,
    "d2r": math.radians,
    "r2d": math.degrees,
    "rand": random.uniform,
    "rand_normal": random.normalvariate,
    "rand_lognormal": random.lognormvariate,
    "rand_weibull": random.weibullvariate,
    "E": math.e,
    "PI": math.pi,
    # Aprepro's is half of pi, but baselines were made with vvtest's.
    "PI_2": math.tau,
    "DEG": math.degrees(1),
    "RAD": math.radians(1),
    "SQRT2": math.sqrt(2),
    "PHI": (1 + math.sqrt(5)) / 2,
    "GAMMA": 0.5772156649015329,
}
_BRACES = re.compile(r"\\(?P<escaped>[{}])|\{(?P<code>[^{}\n]*)\}")
_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=(?!=)(.*)")


class SimpleAprepro:
    """`override` fixes variables, whatever the template assigns. With `immutable`, none may be assigned twice."""

    def __init__(
        self,
        src_f: str,
        dst_f: str | None,
        chatty: bool = True,
        override: Mapping[str, Any] | None = None,
        immutable: bool = False,
    ) -> None:
        self.src_f, self.dst_f = src_f, dst_f
        self.chatty, self.override, self.immutable = chatty, override or {}, immutable
        self.src_txt: list[str] = []
        self.dst_txt: list[str] = []
        self.eval_locals = dict(self.override)
        self.safe_globals = {**_PREDEFINED, "include": self._include}

    def load_file(self) -> None:
        with open(self.src_f) as file:
            self.src_txt = list(file)

    def dump_file(self) -> None:
        if self.dst_f is not None:
            Path(self.dst_f).write_text("".join(self.dst_txt))

    def process(self) -> dict[str, Any]:
        """Fill `dst_txt` from `src_txt`. Gives the variables."""
        for number, line in enumerate(self.src_txt, 1):
            try:
                filled = _BRACES.sub(lambda match: match["escaped"] or self.safe_eval(match["code"]), line)
            except Exception as error:
                error.add_note(f"in the template {self.src_f}, line {number}")
                raise
            self.dst_txt.append(filled)
            if self.chatty:
                print(f"{self.src_f}:{number}: {filled.rstrip()}")
        return self.eval_locals

    def safe_eval(self, txt: str) -> str:
        if "^" in txt:
            # Python would take it for exclusive or.
            raise ValueError(f"{{{txt}}}: write ** for a power, not ^")
        assignment = _ASSIGNMENT.fullmatch(txt)
        if assignment:
            value = self._assign(assignment[1], assignment[2])
        else:
            value = eval(txt, self.safe_globals, self.eval_locals)
        return value if isinstance(value, str) else repr(value)

    def _assign(self, name: str, expression: str) -> Any:
        if self.immutable and name in self.eval_locals:
            raise ValueError(f"{name} is immutable, and has a value already")
        if name not in self.override:
            self.eval_locals[name] = eval(expression, self.safe_globals, self.eval_locals)
        return self.eval_locals[name]

    def _include(self, filename: str) -> str:
        """The path is relative to the including file, and the two share their variables."""
        path = os.path.join(os.path.dirname(self.src_f), filename)
        included = SimpleAprepro(path, None, self.chatty, self.override, self.immutable)
        included.eval_locals = self.eval_locals
        included.load_file()
        included.process()
        return "".join(included.dst_txt)


def simple_aprepro(
    src_f: str,
    dst_f: str | None,
    chatty: bool = True,
    override: Mapping[str, Any] | None = None,
    immutable: bool = False,
) -> dict[str, Any]:
    """Fill in a template, and write it unless `dst_f` is None. Gives its variables."""
    template = SimpleAprepro(src_f, dst_f, chatty, override, immutable)
    template.load_file()
    variables = template.process()
    template.dump_file()
    return variables


def main(args: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("simple_aprepro", description=__doc__)
    parser.add_argument("template")
    parser.add_argument("output")
    parser.add_argument("--params", metavar="JSONL", help="write one file for each line, named after its variables")
    parser.add_argument("--chatty", action="store_true", help="print each line")
    given = parser.parse_args(args)
    rows = Path(given.params).read_text().splitlines() if given.params else ["{}"]
    stem, suffix = os.path.splitext(given.output)
    for variables in map(json.loads, filter(str.strip, rows)):
        label = "".join(f".{name}={variables[name]}" for name in sorted(variables))
        simple_aprepro(given.template, stem + label + suffix, given.chatty, variables)


if __name__ == "__main__":
    main(sys.argv[1:])
