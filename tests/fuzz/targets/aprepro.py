"""The braces of an Aprepro template. What they hold is Python, and is never evaluated here."""

import importlib
import sys
import types
from pathlib import Path

import assay

PARSER = ["formats/canary/runtime/vvt_helpers/script_util/simple_aprepro.py"]
EXAMPLES = None
RUNS = 3_000
SEEDS = [b"a {x} \\{b\\} {x == 2}\n{ y }{}\n"]

# Its own package loads only inside a vvt test, so its folder gets another one.
_PACKAGE = sys.modules["assay.script_util"] = types.ModuleType("assay.script_util")
_PACKAGE.__path__ = [str((Path(assay.__file__).parent / PARSER[0]).parent)]
simple_aprepro = importlib.import_module("assay.script_util.simple_aprepro")
simple_aprepro.eval = lambda code, *scopes: code


def filled(text):
    template = simple_aprepro.SimpleAprepro("template", None, chatty=False)
    template.src_txt = text.splitlines(keepends=True)
    template.process()
    return "".join(template.dst_txt)


def check(data):
    # A power written with ^ is refused.
    text = data.decode(errors="replace").replace("^", "")
    filled(text)
    assert filled(text.replace("{", "\\{").replace("}", "\\}")) == text, "escaped and filled, it differs"
