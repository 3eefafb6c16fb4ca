"""Reading a file that may be JSON or YAML."""

from typing import Any

from assay.files.json_text import parse_json
from assay.files.text import read_text
from assay.model.problems import AssayError


def read_document(path: str, shown: str) -> Any:
    """JSON if the name ends in `.json`, else YAML, of which JSON is a part. No key may be given twice."""
    text = read_text(path, shown)
    if path.lower().endswith(".json"):
        first, *others = parse_json(text, shown, unique_keys=True)
        if others:
            raise AssayError("holds more than one JSON value", shown, help="put them in one object or array")
        return first
    from assay.files.yaml_text import parse_yaml

    return parse_yaml(text, shown)
