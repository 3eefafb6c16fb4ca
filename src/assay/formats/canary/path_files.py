"""`-f FILE`: the paths to search, as a JSON or YAML document."""

import os

from assay import AssayError
from assay.files.validation import read_document

_SHAPE = 'write {"testpaths": [{"root": "tests", "paths": ["io/read.pyt"]}]}'


def read_path_file(file: str) -> list[str]:
    """A relative root is tried from the file's folder, then from the current one."""
    document = read_document(file, file)
    entries = document.get("testpaths") if isinstance(document, dict) else None
    if not (entries and isinstance(entries, list)):
        raise AssayError("lists no testpaths", file, help=_SHAPE)
    found = []
    for number, entry in enumerate(entries, 1):
        root, paths = (entry.get("root"), entry.get("paths") or ["."]) if isinstance(entry, dict) else (None, None)
        texts = isinstance(root, str) and isinstance(paths, list) and all(isinstance(path, str) for path in paths)
        if not texts or entry.keys() - {"root", "paths"}:
            raise AssayError(f"entry {number} of testpaths is not a root with a list of paths", file, help=_SHAPE)
        beside = os.path.join(os.path.dirname(file), entry["root"])
        for path in entry.get("paths") or ["."]:
            found.append(os.path.abspath(os.path.join(beside if os.path.exists(beside) else entry["root"], path)))
            if not os.path.exists(found[-1]):
                raise AssayError(f"{found[-1]} does not exist", file, help=f"correct entry {number} of testpaths")
    return found
