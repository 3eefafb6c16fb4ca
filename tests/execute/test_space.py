"""Clearing away the folders that tests have used."""

import os
import tempfile
from pathlib import Path

from assay.files.writing import remove_tree

NOBODY = 65534


def clears_a_locked_tree():
    with tempfile.TemporaryDirectory(dir="/tmp") as place:
        tree, outside = Path(place, "tree"), Path(place, "outside")
        (tree / "cache" / "module").mkdir(parents=True)
        (tree / "cache" / "module" / "file").touch()
        outside.mkdir(mode=0o500)
        (tree / "cache" / "link").symlink_to(outside)
        for folder, mode in (("cache/module", 0o500), ("cache", 0o000), (".", 0o500)):
            (tree / folder).chmod(mode)
        remove_tree(str(tree))
        return not tree.exists() and outside.stat().st_mode & 0o777 == 0o500


def test_read_only_folders_are_removed_and_what_a_link_leads_to_is_left_alone():
    if not (pid := os.fork()):
        cleared = False
        try:
            # Permissions do not stop root.
            if os.geteuid() == 0:
                os.setuid(NOBODY)
            cleared = clears_a_locked_tree()
        finally:
            os._exit(not cleared)

    assert os.waitpid(pid, 0)[1] == 0
