"""What assay itself reads of a CTestTestfile.cmake, and of the CMakeLists.txt that it came from."""

from assay.formats.ctest import cut_files, trees
from fuzz.scratch import saved, scratch
from fuzz.verdicts import refusal

PARSER = ["formats/ctest/cut_files.py", "formats/ctest/trees.py"]
EXAMPLES = None
RUNS = 4_000
SEEDS = [
    b'option(A "x" ON) # why\n#[=[ add_test(a) ]=]\nif(A)\n  add_test(NAME b COMMAND c "d\\"")\nelse()\nendif()\n',
    b"set(B [[x]])\nfunction (add_test)\nreturn()\nendfunction()\nadd_subdirectory(a)\n",
    b'subdirs("a b" c)\nadd_test([=[a]=] "b")\n',
]
_HEADER = b"# CMake generated Testfile for \n# Source directory: %b\n# and lists subdirectories to be tested as well.\n"


def check(data):
    top = str(scratch())
    saved("CMakeCache.txt", b"A:BOOL=ON\n")
    saved("CMakeLists.txt", data)
    saved(trees.FILE, _HEADER % top.encode())
    _, problem = refusal(cut_files.refuse_cut_files, top, has_file=False)
    assert not (problem and cut_files.is_meant_to_be_empty(top)), "it is cut off, and also meant to be empty"
    saved(trees.FILE, data)
    text, position = trees.read_test_file(top), 0
    for name in trees.subfolders(top):
        position = text.find(name, position)
        assert position >= 0, "a folder's name was changed"
