import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest

from fuzz.targets import NAMES, load, seeds_of
from harness import REPOSITORY, first_in_ci, skip_without

# Appended to the real parser. No seed reaches any of them.
PLANTED = """
_sound = read_tc_config


def read_tc_config(text, shown, warn):
    values, env = _sound(text, shown, warn)
    if env and "A" not in env:
        raise KeyError("planted")
    if values.keys() & {"relative_tolerance", "subset", "unwrap"} and len(values) < 4:
        raise AssayError("planted")
    if "comparison" in values and len(values) < 5 and shown == "again":
        del values["comparison"]
    return values, env


def _unquoted(text):
    re.fullmatch(r".*.*\\n", text)
    return text.strip("'")
"""


def fuzz(name, folder, *flags, **env):
    if not importlib.util.find_spec("atheris"):
        skip_without("atheris")
    command = [sys.executable, "-m", "fuzz", name, folder, *flags]
    ended = subprocess.run(command, cwd=REPOSITORY / "tests", env=os.environ | env, capture_output=True, text=True)
    print(ended.stdout, ended.stderr, *(path.read_text() for path in folder.glob("findings/*.txt")), sep="\n")
    return ended


@pytest.mark.parametrize("name", NAMES)
def test_every_seed_is_handled(name):
    target = load(name)
    seeds = seeds_of(target)

    assert (len(seeds) > len(target.SEEDS)) == bool(target.EXAMPLES)
    for data in seeds:
        target.check(data)


# Stretching measures time, so CI leaves it out.
@pytest.mark.parametrize("command", first_in_ci(["bson --stretches=0", *NAMES], 1))
def test_fuzzing_goes_beyond_the_seeds_and_finds_nothing(command, tmp_path):
    name, *flags = command.split()

    ended = fuzz(name, tmp_path, *flags)

    assert ended.returncode == 0
    runs, first, last = map(int, re.search(r"(\d+) runs; coverage went from (\d+) to (\d+)", ended.stdout).groups())
    assert runs >= load(name).RUNS
    assert last > first


@pytest.fixture
def faulty_source(tmp_path):
    shutil.copytree(REPOSITORY / "src/assay", tmp_path / "src/assay", ignore=shutil.ignore_patterns("__pycache__"))
    with open(tmp_path / "src/assay/formats/tc/settings.py", "a") as parser:
        parser.write(PLANTED)
    return str(tmp_path / "src")


@pytest.mark.long
def test_a_planted_crash_a_bare_error_and_a_lost_value_are_found(faulty_source, tmp_path):
    # A seed does not fix atheris's inputs, and a third of its searches miss the crash in their first 10,000.
    ended = fuzz("tc_config", tmp_path / "out", "--stretches=0", "--runs=150000", PYTHONPATH=faulty_source)

    assert ended.returncode == 1
    assert "KeyError in settings.read_tc_config" in ended.stdout
    assert "an error has no file and line" in ended.stdout
    assert "written back, it differs" in ended.stdout


@pytest.mark.long
def test_a_planted_quadratic_regex_is_found(faulty_source, tmp_path):
    ended = fuzz("tc_config", tmp_path / "out", "--runs=0", "--stretches=30", PYTHONPATH=faulty_source)

    assert ended.returncode == 1
    assert "Hang in settings._unquoted" in ended.stdout
