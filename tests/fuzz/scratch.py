"""The folder in which inputs become files."""

import atexit
import functools
import re
import shutil
import tempfile
from pathlib import Path

from assay.files.text import read_text
from assay.model.request import Request
from assay.plan.sources import Collection, Folder
from fuzz.verdicts import refusal

_NEIGHBOURS = {
    "common.txt": "#VVT: keywords : shared\n#VVT: parameterize : m = 1 2\n",
    "shared.yaml": "server: {command: [a, b]}\nlist: [1, {k: v}]\n",
    "shared.json": '{"name": "f", "config": {"toolboxes": {}}, "expectedBehavior": "success"}',
}


def leads_outside(data):
    """An absolute path or `..` would have a parser read beyond the folder."""
    return re.search(rb"(?<![\w}/:.])/|(?<!http)(?<!https):/|\.\.", data)


@functools.cache
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="assay-fuzz-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, text in _NEIGHBOURS.items():
        (folder / name).write_text(text)
    return folder


def saved(name, data):
    # Truncating a file makes some filesystems flush it.
    (scratch() / name).unlink(missing_ok=True)
    (scratch() / name).write_bytes(data)
    return str(scratch() / name)


def source_of(kind, name, data):
    root = str(scratch())
    return kind(Folder(root, {}, root, root, True, print), saved(name, data))


def request(**fields):
    return Request(root=str(scratch()), jobs=1, **fields)


def text_of(name, data):
    return refusal(read_text, saved(name, data), name)[0] or ""


def collection(**fields):
    return Collection(request(**fields), None)
