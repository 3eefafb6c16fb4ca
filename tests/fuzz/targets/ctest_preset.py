"""The macros in the fields of a CMake preset. ctest checks the rest of the file before assay reads it."""

from assay.formats.ctest.presets import _Macros
from fuzz.verdicts import refusal

PARSER = ["formats/ctest/presets.py"]
EXAMPLES = None
RUNS = 4_000
SEEDS = [b"${sourceDir}/build/${presetName}-$env{OWN}$penv{ABSENT}${dollar}", b"^a$|b{2}"]


def check(data):
    text = data.decode(errors="replace")
    macros = _Macros({"name": "p", "fileDir": "d"}, {"OWN": "${generator}"}, "Ninja")
    refusal(macros.expand, text, has_file=False)
    assert macros.expand(text.replace("$", "${dollar}")) == text, "escaped and expanded, it differs"
