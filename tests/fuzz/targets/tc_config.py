"""`.tc-config`."""

from assay.formats.tc.settings import read_tc_config
from fuzz.scratch import text_of
from fuzz.verdicts import refusal

PARSER = ["formats/tc/settings.py"]
EXAMPLES = "tc/*/.tc-config"
RUNS = 10_000
SEEDS = [
    b"# c\ntimeout = 30 # s\ncomparison='fuzzy'\nfuzzy_threshold=.9\nfloat_tolerance=1e-6\nparallel=no\nenv.A=\"b\"\n",
    b"runner=persistent\r\nunwrap=on\r\nsubset=1\r\nrelative_tolerance=+0.5\r\n",
]


def check(data):
    read, problem = refusal(read_tc_config, text_of(".tc-config", data), ".tc-config", lambda warning: None)
    if not problem:
        values, env = read
        lines = [f"{key}={value}" for key, value in values.items()] + [f"env.{key}={env[key]}" for key in env]
        assert read_tc_config("\n".join(lines), "again", lambda warning: None) == read, "written back, it differs"
