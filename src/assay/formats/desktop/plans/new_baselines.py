"""The baselines that `--update` takes during a scenario. They are written only once it is known to have gone well."""

import contextlib
import os

from assay import Secrets
from assay.files.writing import record, replacing


class NewBaselines:
    def __init__(self, folder: str, *, update: bool) -> None:
        self.pending: dict[str, bytes] = {}
        """By file name. What was confirmed as it is counts too, so that no later check replaces it."""
        self._folder = folder
        self._at_the_start = _pictures_in(folder) if update else {}

    def at_the_start(self, name: str) -> bytes | None:
        return self._at_the_start.get(name)

    @property
    def changed(self) -> list[str]:
        return [name for name, data in self.pending.items() if data != self.at_the_start(name)]

    def write(self) -> list[str]:
        """Gives the paths. Raises NotRecorded."""
        paths = []
        for name in self.changed:
            paths.append(path := os.path.join(self._folder, name))
            # A picture's bytes hold no text, and could match a secret only by chance.
            record(path, replacing(self.at_the_start(name), self.pending[name]), Secrets())
        return paths


def _pictures_in(folder: str) -> dict[str, bytes]:
    """One that cannot be read is left out, and is then not replaced."""
    pictures = {}
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.name.endswith(".png") and entry.is_file():
                with contextlib.suppress(OSError), open(entry.path, "rb") as file:
                    pictures[entry.name] = file.read()
    return pictures
