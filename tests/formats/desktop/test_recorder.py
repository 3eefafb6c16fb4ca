"""One scenario's evidence, from frames that X11 cannot give: negative origins, and a change of size."""

import json
import threading

import numpy as np
import pytest
from markdown_it import MarkdownIt

from assay import AssayError
from assay.compare import png
from assay.execute.case import Attachments
from assay.formats.desktop.evidence import folders, previews
from assay.formats.desktop.evidence.recorder import EvidenceRecorder
from assay.formats.desktop.frames import Box, Frame, Monitor
from assay.formats.desktop.outcome import CallRecord, Decision, Judged, ScenarioOutcome, StepRecord
from assay.model.secrets import Secrets

MONITORS = (Monitor(0, Box(-100, -20, 100, 60), False, "left"), Monitor(1, Box(0, 0, 100, 60), True))
MARKUP = "<img src=x> | [a](b) `` **c**\n```\n# d \x1b[2J"
OK = {"success": True}


def frame(mark=0, height=80):
    pixels = np.zeros((height, 200, 3), np.uint8)
    pixels[30:40, 110:130] = mark
    return Frame(pixels, Box(-100, -20, 200, height), MONITORS, 1.5)


def outcome(*holds, status="PASS", text="it works", **fields):
    criteria = [Judged(text, 3, Decision(one, text)) for one in holds]
    return ScenarioOutcome("TC-MOUSE-001", "MOUSE", 10.0, 9.0, status, criteria=criteria, **fields)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "2026-01-02T03-04-05" / "target" / "TC-MOUSE-001"


@pytest.fixture
def recorder(folder):
    return EvidenceRecorder(str(folder), Secrets(["hunter2"]))


def read(path):
    return json.loads(path.read_text())


def test_each_call_leaves_the_data_models_files(recorder, folder):
    recorder.call(1, 1, frame(), frame(255), OK)
    recorder.call(1, 2, frame(255), frame(255), OK)
    recorder.call(2, 1, frame(), frame(height=90), OK)
    recorder.finish(outcome(True, True), str)

    parts = ["before.png", "after.png", "before-meta.json", "after-meta.json", "diff.json", "response.json"]
    expected = {f"{stem}-{part}" for stem in ("step-1", "step-1.2", "step-2") for part in parts}
    assert {path.name for path in folder.iterdir()} == expected | {"step-1-diff.png", "result.json", "result.md"}
    assert read(folder / "step-1-after-meta.json") == {
        "filename": "step-1-after.png",
        "metadataFilename": "step-1-after-meta.json",
        "captureTime": "1970-01-01T00:00:01.500Z",
        "virtualScreen": {"x": -100, "y": -20, "width": 200, "height": 80},
        "monitors": [
            {"index": 0, "x": 0, "y": 0, "width": 100, "height": 60, "isPrimary": False, "deviceName": "left"},
            {"index": 1, "x": 100, "y": 20, "width": 100, "height": 60, "isPrimary": True},
        ],
        "width": 200,
        "height": 80,
    }
    assert read(folder / "step-1-diff.json")["changedRegions"] == [{"x": 110, "y": 30, "width": 20, "height": 10}]
    assert png.decode((folder / "step-1-diff.png").read_bytes())[30, 110].tolist() == [255, 127, 127]
    assert read(folder / "step-2-diff.json")["dimensionsMismatch"]
    run = read(folder / "result.json")
    assert (run["version"], run["runId"], run["status"]) == (1, "2026-01-02T03-04-05", "PASS")
    assert run["passCriteriaResults"] == {"it works": True, "it works (2)": True}
    assert run["endTime"] == run["startTime"]
    assert {shot["monitorIndex"] for shot in run["screenshots"]} == {1}


def test_frames_are_encoded_off_the_steps_path_and_once(recorder, folder, monkeypatch):
    steps_are_over, encoded, encode = threading.Event(), [], png.encode

    def held_back(pixels):
        encoded.append(steps_are_over.wait(10))
        return encode(pixels)

    monkeypatch.setattr(png, "encode", held_back)
    for step in range(1, 5):
        recorder.call(step, 1, frame(), frame(), OK)
    steps_are_over.set()
    recorder.finish(outcome(True), str)

    assert encoded == [True]
    assert (folder / "step-4-after.png").read_bytes() == encode(frame().pixels)


@pytest.mark.parametrize(
    ("holds", "has_picture", "status"),
    [
        ((True, False), True, "FAIL"),
        ((True, None), True, "BLOCKED"),
        ((), True, "BLOCKED"),
        ((True,), False, "BLOCKED"),
    ],
)
def test_an_unearned_pass_is_not_written(recorder, folder, holds, has_picture, status):
    if has_picture:
        recorder.final(frame())
    recorder.finish(claimed := outcome(*holds), str)

    assert claimed.status == read(folder / "result.json")["status"] == status


def test_a_picture_that_cannot_be_written_is_an_error(recorder, folder):
    (folder / "final.png").mkdir()
    recorder.final(frame())

    with pytest.raises(AssayError, match="could not be written"):
        recorder.finish(outcome(True), str)
    assert not (folder / "result.json").exists()


def test_saved_names_stay_in_the_folder_and_replace_nothing(recorder, folder):
    recorder.call(1, 1, frame(), frame(), OK)
    for name in ("before", "before.png", "../../out.png", "step-1-before.png", ".."):
        recorder.named(name, name.encode(), 1)
    recorder.named_json("result.json", {"mine": True})
    recorder.finish(outcome(True), str)

    names = [shot["filename"] for shot in read(folder / "result.json")["screenshots"][2:]]
    assert names == ["before.png", "before-2.png", "out.png", "saved-step-1-before.png", "saved.png"]
    assert (folder / "out.png").read_bytes() == b"../../out.png"
    assert read(folder / "saved-result.json") == {"mine": True}


def test_users_text_stays_text_and_secrets_are_hidden(recorder, folder):
    text = f"{MARKUP} hunter2"
    call = CallRecord(1, "keyboard_control", {"text": text}, {"error": text}, 1.0)
    step = StepRecord(1, text, calls=[call], decisions=[Judged(text, 1, Decision(None, text))])
    recorder.call(1, 1, frame(), frame(), call.reply)
    fields = {"reason": text, "observations": text, "steps": [step], "environment": {"server": text}}
    recorder.finish(outcome(False, status="FAIL", text=text, **fields), Secrets(["hunter2"]).hide)

    assert not [path for path in folder.iterdir() if b"hunter2" in path.read_bytes()]
    page = MarkdownIt("commonmark").enable("table").render((folder / "result.md").read_text())
    assert "&lt;img src=x&gt; | [a](b)" in page
    assert not [mark for mark in ("<img", 'href="b"', "<strong>c", "<h1>d", "\x1b") if mark in page]


def test_the_html_report_gets_every_step_but_no_more_pictures_than_fit(recorder, tmp_path):
    noise = np.random.default_rng(0)
    for step in range(1, 7):
        pair = [Frame(noise.integers(0, 256, (300, 300, 3), np.uint8), Box(0, 0, 300, 300), (), 0) for _ in "ab"]
        recorder.call(step, 1, *pair, OK)
    recorder.finish(ended := outcome(True, steps=[StepRecord(step, "Click") for step in range(1, 7)]), str)
    recorder.attach(evidence := Attachments(str(tmp_path), str(tmp_path / "kept")), ended)

    first, *_, last = steps = evidence.items[1:]
    assert [item.title for item in steps] == [f"Step {step}: Click" for step in range(1, 7)]
    assert (last.kind, first.kind) == ("pair", "text")
    assert "left out" in first.text
    assert sum(path.stat().st_size for path in (tmp_path / "kept").iterdir()) <= previews.BYTES_WHEN_PASSED


@pytest.mark.parametrize(("typed", "has_pictures"), [("hello", True), ("hunter2", False)])
def test_a_report_has_no_pictures_of_a_scenario_that_typed_a_secret(recorder, tmp_path, typed, has_pictures):
    recorder.call(1, 1, frame(), frame(255), OK)
    recorder.watch({"text": typed})
    step = StepRecord(1, "Log in", calls=[CallRecord(1, "keyboard_control", {"text": typed}, OK, 1.0)])
    recorder.finish(ended := outcome(True, steps=[step]), str)
    evidence = Attachments(str(tmp_path), str(tmp_path / "kept"))

    recorder.attach(evidence, ended)

    assert any(item.images for item in evidence.items) == has_pictures


def test_runs_of_one_second_get_a_suffix_and_latest_works_without_links(tmp_path, monkeypatch):
    one, other = str(tmp_path / "one"), str(tmp_path / "other")
    assert folders.claim_run_id([other], 0) == "1970-01-01T00-00-00"
    assert folders.claim_run_id([one, other], 0) == "1970-01-01T00-00-00-2"
    assert [path.name for path in (tmp_path / "one").iterdir()] == ["1970-01-01T00-00-00-2"]

    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr("os.symlink", refuse)
    folders.point_latest_at(one, "run")
    assert (tmp_path / "one/latest").read_text() == "run\n"
