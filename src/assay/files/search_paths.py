"""The folders that a target adds to PATH, or to a variable by which a runtime finds libraries."""

import os
from collections.abc import Iterator, Mapping

_VARIABLES = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH")


def added_entries(env: Mapping[str, str], inherited: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable and entry that `env` adds. An entry such as `$ORIGIN` is the loader's to fill in."""
    for name in filter(env.get, _VARIABLES):
        known = inherited.get(name, "").split(os.pathsep)
        for entry in env[name].split(os.pathsep):
            if entry not in known and not entry.startswith("$"):
                yield name, entry


def from_the_root(env: Mapping[str, str], inherited: Mapping[str, str], root: str) -> dict[str, str]:
    """From a case's own folder, a relative entry would lead nowhere, and an installed copy would be tested."""
    added = set(added_entries(env, inherited))
    rooted = dict(env)
    for name in {name for name, _ in added}:
        entries = env[name].split(os.pathsep)
        rooted[name] = os.pathsep.join(os.path.join(root, one) if (name, one) in added else one for one in entries)
    return rooted
