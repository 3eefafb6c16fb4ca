"""Places in a reply, and ranges of server versions."""

from assay.formats.docdb.conditions import VERSION_RANGE, is_in_range
from assay.formats.docdb.paths import steps_of, text_of, values_at

PARSER = ["formats/docdb/paths.py", "formats/docdb/conditions.py"]
EXAMPLES = None
RUNS = 10_000
SEEDS = [b"cursor.firstBatch[0]._id", b'a[]["b.\\"c\\u00e9"].d', b"$", b">=7.0, <9,!=8.0.4"]


def check(data):
    text = data.decode(errors="replace")
    assert steps_of(text_of((text,))) == (text,), "a written name leads elsewhere"
    if VERSION_RANGE.fullmatch(text):
        each = all(is_in_range((8, 0, 4), bound) for bound in text.split(","))
        assert is_in_range((8, 0, 4), text) == each, "a range is not the sum of its bounds"
    try:
        steps = steps_of(text)
    except ValueError:
        return
    assert steps_of(text_of(steps)) == steps, "written back, it differs"
    list(values_at({"a": [{"b": 1}, [2]]}, steps))
