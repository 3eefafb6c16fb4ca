"""What a worker sends back cannot land outside its place. No real worker would send these, so they are made by hand."""

import io
import json
import os
import tarfile

import pytest

from assay.cluster import archives
from assay.cluster.file_sync import FileSync
from assay.cluster.layout import mirror_in, path_mover, sees_our_files, without_mirror
from assay.cluster.tree_copy import TreeCopy
from assay.model.problems import AssayError
from assay.model.request import Request
from assay.model.specs import Plan

RUN = ".assay/runs/20300101-000000-abcdef"


@pytest.fixture
def shipper(project):
    project.write("suite/gold", "old")
    project.write(".git/config", "mine")
    project.write(".assay/workspace.db", "mine")
    project.write("../outside/precious", "mine")
    (project / "suite/door").symlink_to(project.scratch / "outside")
    root = str(project.root)
    shipper = FileSync(Request(root=root, jobs=1), Plan(root, (), (), ()), f"{root}/{RUN}")
    shipper.tree()
    return shipper


def member(name, kind=tarfile.REGTYPE, link="", mode=0o644):
    made = tarfile.TarInfo(str(name).removeprefix("/"))
    made.type, made.linkname, made.mode, made.size = kind, str(link), mode, 4 * (kind == tarfile.REGTYPE)
    return made


def parcel(members, directories=(), changed=(), removed=()):
    versions = {"changed": dict.fromkeys(map(str, changed), 0), "removed": dict.fromkeys(map(str, removed), 0)}
    manifest = json.dumps({"origin": "w", "directories": list(map(str, directories)), **versions}).encode()
    first = member("manifest.json")
    first.size = len(manifest)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(first, io.BytesIO(manifest))
        for one in members:
            archive.addfile(one, io.BytesIO(b"sent"))
    return packed.getvalue()


def everything_but_the_run(project):
    paths = (path for path in project.scratch.rglob("*") if RUN not in str(path))
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def bad_parcels(project):
    case, outside = project / RUN / "case", project.scratch / "outside"
    folder, precious = member(case, tarfile.DIRTYPE), outside / "precious"

    def in_case(*members):
        return parcel([folder, *members], [case])

    def in_tree(name):
        return parcel([member(name)], changed=[name])

    return {
        "absolute": in_case(member(f"/{precious}")),
        "dots": in_case(member(f"{case}/../../../../../outside/precious")),
        "elsewhere": in_case(member(precious)),
        "undeclared": in_case(member(project / "suite/gold")),
        "through its own link": in_case(member(case / "a", tarfile.SYMTYPE, outside), member(case / "a/precious")),
        "hard link": in_case(member(case / "a", tarfile.LNKTYPE, precious)),
        "character device": in_case(member(case / "a", tarfile.CHRTYPE)),
        "block device": in_case(member(case / "a", tarfile.BLKTYPE)),
        "pipe": in_case(member(case / "a", tarfile.FIFOTYPE)),
        "a link as the directory": parcel([member(case, tarfile.SYMTYPE, outside), member(case / "precious")], [case]),
        "a directory outside": parcel([member(outside, tarfile.DIRTYPE)], [outside]),
        "the workspace as a directory": parcel([member(project / ".assay", tarfile.DIRTYPE)], [project / ".assay"]),
        "a change outside": in_tree(precious),
        "a change through the user's link": in_tree(project / "suite/door/new"),
        "a change to git": in_tree(project / ".git/config"),
        "a change to the database": in_tree(project / ".assay/workspace.db"),
        "a removal outside": parcel([], removed=[precious]),
        "a removal by dots": parcel([], removed=[f"{project.root}/../outside/precious"]),
    }


def test_a_parcel_that_reaches_outside_its_place_is_refused(project, shipper):
    before = everything_but_the_run(project)

    for name, bad in bad_parcels(project).items():
        with pytest.raises(AssayError, match="refused to unpack"):
            shipper.receive(bad)
        assert everything_but_the_run(project) == before, name


def test_a_link_may_lead_anywhere_but_a_later_parcel_is_not_written_through_it(project, shipper):
    case, outside = project / RUN / "case", project.scratch / "outside"
    folder = member(case, tarfile.DIRTYPE)
    links = [member(case / "file", tarfile.SYMTYPE, outside / "precious"), member(case / "a", tarfile.SYMTYPE, outside)]
    shipper.receive(parcel([folder, *links], [case]))
    assert (case / "file").read_text() == "mine"

    with pytest.raises(AssayError, match="symbolic link"):
        shipper.receive(parcel([member(case / "a/b", tarfile.DIRTYPE)], [case / "a/b"]))
    shipper.receive(parcel([folder, member(case / "file", mode=0o6755)], [case]))

    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("precious", "mine")]
    assert (os.listdir(case), (case / "file").lstat().st_mode) == (["file"], 0o100755)


def test_no_worker_deletes_or_overwrites_what_the_user_has_changed(project, shipper):
    gold = project / "suite/gold"
    shipper.receive(parcel([], removed=[gold]))
    assert gold.read_text() == "old"
    gold.write_text("edited meanwhile")

    (warning,) = shipper.receive(parcel([member(gold)], changed=[gold]))

    assert (gold.read_text(), warning.path) == ("edited meanwhile", str(gold))


@pytest.mark.parametrize("data", [b"", b"not gzip", parcel([member("a/b")])[:-30]])
def test_a_damaged_parcel_is_an_error(shipper, data):
    with pytest.raises(AssayError, match="damaged"):
        shipper.receive(data)


def test_a_tree_past_the_limit_is_refused_without_being_read(project):
    with open(project / "huge", "wb") as sparse:
        sparse.truncate(archives.MAX_BYTES + 1)
    root = str(project.root)

    with pytest.raises(AssayError, match=rf"(?s)limit is 2 GiB.*{root}/huge"):
        FileSync(Request(root=root, jobs=1), Plan(root, (), (), ()), f"{root}/{RUN}").tree()


def test_another_checkout_at_the_same_path_is_not_ours(project, shipper):
    assert sees_our_files(shipper.probe)
    project.root.rename(project.scratch / "moved")
    (project / RUN).mkdir(parents=True)

    assert not sees_our_files(shipper.probe)


def test_a_copy_leaves_nothing_behind(project, shipper):
    folder = project.scratch / "worker"
    copy = TreeCopy(shipper.probe, shipper.tree(), str(folder))
    assert [path.read_text() for path in folder.rglob("gold")] == ["old"]

    copy.close()

    assert list(folder.iterdir()) == []


def test_paths_move_to_a_copy_and_back_and_lookalikes_stay():
    mirror = mirror_in("/scratch dir", "mark", "ab12")
    move = path_mover(["/a/b"], mirror)
    moving = ["@/a/b", "-I@/a/b/c", "x=@/a/b:@/a/b/bin", "file://@/a/b/c", "it is in @/a/b."]
    staying = ["/a/bc", "/x/a/b", "./a/b", "/a/b.old", "/a/b-2", "http://host/a/b"]

    for text in moving + staying:
        plain = text.replace("@", "")
        assert (move(plain), without_mirror(move(plain), "mark")) == (text.replace("@", mirror), plain)
