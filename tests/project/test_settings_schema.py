"""The list of settings, and its JSON Schema, held against the code that reads assay.toml."""

import json
import tomllib

import pytest
from jsonschema import Draft7Validator

import manual
from assay.files.settings_schema import ANY_NAME, TEXT_TABLE, json_schema, walk
from assay.files.toml import Table
from assay.model.problems import AssayError
from assay.plugins.manager import built_in_formats
from assay.project import config
from assay.project.settings import SETTINGS
from harness import REPOSITORY

SCHEMA = json_schema(SETTINGS)
DECLARED = dict(walk(SETTINGS))
LEAVES = {path: setting for path, setting in DECLARED.items() if not setting.keys}
# What a table needs before its other keys can be tried one at a time.
NEEDED = {
    ("bounds", ANY_NAME, ANY_NAME): {"min": -9, "max": 999},
    ("targets", ANY_NAME, "service"): {"command": ["a"], "ready_output": "up"},
    ("desktop", "apps", ANY_NAME): {"command": ["a"]},
}
TLS = dict.fromkeys(("tls_ca", "tls_cert", "tls_key"), "a")
BESIDE = {
    "desktop_headers": {"desktop_tools": "http://127.0.0.1"},
    "desktop_private": {"desktop_tools": ["a"]},
    **dict.fromkeys(TLS, TLS),
}
# One of these fits each setting that wants more of a string than the schema says.
TEXTS = ["a", ".", "2m", "8GB", "http://127.0.0.1"]
LISTS = [["a"], ["--a"], ["8x8+0+0"]]
OTHERS = [True, -1, 0, 1, 0.5, 256, [1], {"a": "b"}, {"a": 1}]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads a document as assay.toml."""
    (tmp_path / "assay.toml").touch()
    formats = built_in_formats()

    def read(document):
        monkeypatch.setattr("assay.files.toml.read_table", lambda path: Table(document, (), "", "assay.toml"))
        return config.with_formats(config.read_config(str(tmp_path)), str(tmp_path), formats)

    return read


def is_accepted(read, document):
    try:
        return bool(read(document))
    except AssayError:
        return False


def document_with(path, value):
    document = {**NEEDED.get(path[:-1], {}), **BESIDE.get(path[-1], {}), path[-1]: value}
    for key in reversed(path[:-1]):
        document = {key: document}
    return document


def test_the_published_schema_is_current():
    published = json.loads((REPOSITORY / "schemas/assay-toml.schema.json").read_text())

    Draft7Validator.check_schema(published)
    assert published == SCHEMA, "run `python -m assay.project.settings > schemas/assay-toml.schema.json`"


def test_the_readers_ask_for_just_the_declared_keys(read, monkeypatch):
    asked = set()
    get = Table.get
    monkeypatch.setattr(
        Table, "get", lambda table, key, shape: asked.add((*table._place, key)) or get(table, key, shape)
    )
    tables = [path for path, setting in DECLARED.items() if setting.keys and setting.keys[0].name != ANY_NAME]

    # A reader refuses an unknown key only once it has asked for all that it knows.
    for place in [(), *tables]:
        document = document_with((*place, "unknown"), 1)
        with pytest.raises(AssayError, match="unknown is not a known key"):
            read(document)
        assert not Draft7Validator(SCHEMA).is_valid(document)
    for path in LEAVES:
        if path[-1] == ANY_NAME:
            is_accepted(read, document_with(path, 1))

    assert asked == set(DECLARED)


def test_every_format_with_a_table_is_declared():
    assert {(format.name,) for format in built_in_formats() if format.settings} <= set(DECLARED)


def test_the_schema_and_the_readers_agree_on_values(read):
    validator = Draft7Validator(SCHEMA)
    for path, setting in LEAVES.items():
        choices = setting.kind.schema.get("enum", [])
        verdicts = []
        for value in [*choices, *TEXTS, *LISTS, *OTHERS]:
            document = document_with(path, value)
            valid, accepted = validator.is_valid(document), is_accepted(read, document)
            verdicts.append(valid and accepted)
            if value in choices or value in OTHERS:
                assert accepted or not valid, (path, value)
            # [tc] takes any scalar as the text that .tc-config would hold; the schema wants the natural type.
            if path[0] != "tc" or setting.kind is TEXT_TABLE:
                assert valid or not accepted, (path, value)
        assert any(verdicts), path


def test_a_declared_default_changes_nothing(read):
    defaults = {path: setting.default for path, setting in LEAVES.items() if setting.default is not None}
    # These are filled in after reading.
    later = {"cluster", "targets"}
    for path, default in defaults.items():
        if path[0] not in later:
            with_it = read(document_with(path, default))._replace(top=None)
            without = read({"tc": {"env": {}}, "vvt": {"dialect": ""}, "desktop": {"apps": {}}})._replace(top=None)
            assert with_it._replace(settings={}) == without._replace(settings={}), path
            assert with_it.settings.items() <= without.settings.items(), path


def test_a_plugin_may_bring_keys_of_its_own():
    document = {"mine": {"a": 1}, "targets": {"go": {"mine": "a"}}}

    assert Draft7Validator(SCHEMA).is_valid({"plugins": ["mine.py"], **document})
    assert not Draft7Validator(SCHEMA).is_valid(document)


def test_the_settings_in_the_manual_and_the_examples_are_valid():
    blocks = [block for page in manual.PAGES for block in manual.blocks(page) if block.language == "toml"]
    texts = [block.text for block in blocks if "[tool." not in block.text and "[project]" not in block.text]
    texts += [path.read_text() for path in REPOSITORY.glob("examples/**/assay.toml")]

    assert len(texts) > 10
    for text in texts:
        Draft7Validator(SCHEMA).validate(tomllib.loads(text))
