"""A duration, as in a timeout."""

import math

from assay.files.durations import parse_duration

PARSER = ["files/durations.py"]
EXAMPLES = None
RUNS = 5_000
SEEDS = [b"90", b"1h 30mins .5s", b"01:30:00.5"]


def check(data):
    try:
        seconds = parse_duration(data.decode(errors="replace"))
    except ValueError:
        return
    assert 0 <= seconds < math.inf, "it is no length of time"
