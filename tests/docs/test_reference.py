"""The committed reference is what the declarations give today."""

import subprocess
import sys

from harness import REPOSITORY


def pages_in(folder):
    return {page.name: page.read_text() for page in folder.iterdir()}


def test_the_reference_has_not_drifted(tmp_path):
    subprocess.run([sys.executable, REPOSITORY / "docs/generate", tmp_path], cwd=tmp_path, check=True)

    assert pages_in(tmp_path) == pages_in(REPOSITORY / "docs/reference"), "run `make reference`, and commit the result"
