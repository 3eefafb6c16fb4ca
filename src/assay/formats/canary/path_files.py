"""`-f FILE`: the paths to search, as a JSON or YAML document."""

import os

from assay.files.validation import NULL, TEXT, Either, ListOf, Record, read_document, validate

_ENTRY = Record(
    "an entry of `testpaths`",
    {"root": TEXT, "paths": Either(ListOf(TEXT, may_be_empty=True), NULL)},
    required=["root"],
)
_PATH_FILE = Record("a file of paths", {"testpaths": ListOf(_ENTRY)}, required=["testpaths"], other_keys=True)


def read_path_file(file: str) -> list[str]:
    """The paths that the file lists. A relative root is tried from the file's folder, then from the current one."""
    document = read_document(file, file)
    validate(document, _PATH_FILE, file, remedy='write {"testpaths": [{"root": "tests", "paths": ["io/read.pyt"]}]}')
    found = []
    for entry in document["testpaths"]:
        root = os.path.join(os.path.dirname(file), entry["root"])
        if not os.path.exists(root):
            root = entry["root"]
        for name in entry.get("paths") or ["."]:
            path = os.path.abspath(os.path.join(root, name))
            if not os.path.exists(path):
                raise entry.error("paths", f"{path} does not exist", "correct this entry of `testpaths`")
            found.append(path)
    return found
