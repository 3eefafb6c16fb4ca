import os
import stat
import subprocess
import sys

import pytest

from assay.files.writing import locked, try_lock, write_atomically


def test_writing_keeps_the_link_and_the_mode(tmp_path):
    real, link = tmp_path / ("r" * 255), tmp_path / "link"
    real.write_text("old")
    real.chmod(0o751)
    link.symlink_to(real.name)
    write_atomically(str(link), iter([b"ne", b"w"]))
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o751)


def test_a_new_file_obeys_the_umask(tmp_path):
    previous = os.umask(0o027)
    try:
        write_atomically(str(tmp_path / "f"), b"x", durable=False)
    finally:
        os.umask(previous)
    assert stat.S_IMODE((tmp_path / "f").stat().st_mode) == 0o640


def test_an_interrupted_write_changes_nothing(tmp_path):
    def chunks():
        yield b"new"
        raise KeyboardInterrupt

    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_atomically(str(tmp_path / "f"), chunks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f": "old"}


def test_a_failed_write_names_the_users_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/report"):
        write_atomically(str(tmp_path / "absent/report"), b"x")


def test_a_fifo_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "f")
    with open(os.open(tmp_path / "f", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(str(tmp_path / "f"), b"x")
        assert reader.read() == b"x"
    assert (tmp_path / "f").is_fifo()


def test_redirected_standard_output_is_not_replaced(tmp_path):
    program = (
        "from assay.files.writing import write_atomically as write;"
        "print(1, flush=True); write('/dev/stdout', b'2'); print(3)"
    )
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", program], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "1\n23\n"


def test_a_lock_that_is_held_cannot_be_taken(tmp_path):
    descriptor = os.open(tmp_path, os.O_RDONLY)
    with locked(str(tmp_path)):
        assert not try_lock(descriptor)
    assert try_lock(descriptor)
    os.close(descriptor)
