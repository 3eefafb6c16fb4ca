"""`.cramrc` and `.pryskrc`."""

from assay.formats.cram.settings import Settings, _from_file
from fuzz.scratch import saved
from fuzz.verdicts import refusal

PARSER = ["formats/cram/settings.py"]
EXAMPLES = None
RUNS = 5_000
SEEDS = [b"# Ours.\n[cram]\nshell = /bin/bash\nshell-opts: -e 'a'\nindent = 4\n[prysk]\nquiet = 1\ndos2unix = yes\n"]


def check(data):
    values, problem = refusal(_from_file, saved(".cramrc", data), ".cramrc")
    assert problem or Settings(**values).indent > 0, "it has no indentation"
