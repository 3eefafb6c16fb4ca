"""Where a case may write."""

import os

from assay.files.writing import remove_tree


class ExecutionSpace:
    """A case's own directory, which outlives the run, and scratch folders, which do not outlive the case."""

    __slots__ = ("_scratch", "directory", "reused", "root")

    def __init__(self, root: str, directory: str | None, reused: bool = False) -> None:
        self.root = root
        """The project root."""
        self.directory = directory
        """Absolute. None if the spec asks for none."""
        self.reused = reused
        """The directory is that of an earlier run, as that run left it."""
        self._scratch: list[str] = []

    def enter(self) -> None:
        if self.directory is not None:
            os.makedirs(self.directory, exist_ok=True)
            os.chdir(self.directory)

    def scratch(self) -> str:
        """A new, empty folder."""
        import tempfile

        self._scratch.append(tempfile.mkdtemp(prefix="assay-"))
        return self._scratch[-1]

    def close(self) -> None:
        while self._scratch:
            remove_tree(self._scratch.pop())
