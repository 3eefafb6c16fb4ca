"""The collector that Canary's two collection hooks are given."""

import fnmatch
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from assay import AssayError, Collector, Folder, Source
from assay.files.paths import from_here, relative
from assay.formats.canary.compat.generators import Generator
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.compat.source import FORMAT, GeneratedSource
from assay.formats.canary.scripts import CANARY_FORMATS


class CanaryCollector:
    def __init__(self, collector: Collector, generator_hook: Callable[..., object]) -> None:
        self._collector = collector
        self._generator_hook = generator_hook
        self._generators: list[type[Generator]] = []
        self.file_patterns: list[str] = []
        find = self._find

        class Finder(Source):
            format = FORMAT

            @classmethod
            def find(cls, folder: Folder) -> Iterable[Any]:
                return find(folder)

        collector.add_format(Finder)

    def add_generator(self, generator: type[Generator]) -> None:
        if not (isinstance(generator, type) and issubclass(generator, Generator)):
            raise TypeError(f"add_generator takes a subclass of canary.AbstractSpecGenerator, not {generator!r}")
        if isinstance(generator.file_patterns, str):
            raise TypeError(f"the file_patterns of {generator.__name__} must be a tuple, not text")
        self._generators.append(generator)

    def add_file_patterns(self, *patterns: str) -> None:
        self.file_patterns += patterns

    def add_skip_dirs(self, names: Iterable[str]) -> None:
        self._collector.add_skip_dirs(names)

    def iter_files(self) -> Iterator[tuple[str, str]]:
        sources = [source for source in self._collector.sources if source.format in CANARY_FORMATS]
        return ((source.base, relative(source.file, source.base)) for source in sources)

    def remove_file(self, root: str, path: str) -> None:
        file = os.path.abspath(os.path.join(root, path))
        self._collector.sources = [source for source in self._collector.sources if source.file != file]

    def add_file(self, root: str, path: str) -> None:
        file, collector = os.path.abspath(os.path.join(root, path)), self._collector
        if any(source.file == file for source in collector.sources):
            return
        found = collector.find(file, os.path.abspath(root))
        if not found:
            remedy = "check that it exists, and that a generator matches its name"
            raise AssayError("a plugin added this file, but no format reads it", from_here(file), help=remedy)
        collector.sources += found

    def _find(self, folder: Folder) -> list[GeneratedSource]:
        files = sorted(entry.path for entry in folder.entries.values() if not entry.is_dir())
        with canary_importable():
            found = [(file, self._generator_for(file, folder.base)) for file in files]
            return [GeneratedSource(folder, file, generator) for file, generator in found if generator is not None]

    def _generator_for(self, file: str, base: str) -> object:
        for generator in self._generators:
            if generator.matches(file):
                return generator
        # A plugin that names no patterns is asked about every file.
        patterns = self.file_patterns or ["*"]
        if any(fnmatch.fnmatchcase(os.path.basename(file), pattern) for pattern in patterns):
            return self._generator_hook(root=base, path=relative(file, base))
        return None
