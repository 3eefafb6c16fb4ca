"""Reading the pool from the file that the user names."""

import difflib

from assay.files.located import Map
from assay.files.validation import NUMBERS, TEXT, Either, Limited, ListOf, MapOf, Record, Shape, read_document, validate
from assay.model.problems import AssayError
from assay.model.resources import MAX_COUNT, Node, Slots

_EXAMPLE = 'write {"nodes": [{"id": "n0", "resources": {"cpus": [{"id": "0", "slots": 1}]}}]}'
_ID = Shape("text", str, bool, *NUMBERS)
_SLOTS = Limited(f"a whole number from 0 to {MAX_COUNT:,}", [int], lambda count: 0 <= count <= MAX_COUNT)
# Canary and CTest have keys of their own beside these.
_INSTANCE = Record("a resource", {"id": _ID, "slots": _SLOTS}, required=["id"], other_keys=True)
_RESOURCES = MapOf(TEXT, ListOf(_INSTANCE, may_be_empty=True))
_NODE = Record("a node", {"id": _ID, "resources": _RESOURCES}, required=["resources"], other_keys=True)
_POOL = Record("a pool", {"nodes": ListOf(_NODE)}, other_keys=True)
_LOCAL_POOL = Record("a pool", {"local": Either(_RESOURCES, ListOf(_RESOURCES))}, other_keys=True)


def read_pool(path: str) -> list[Node]:
    """Canary's pool file, or CTest's resource specification."""
    document = read_document(path, path)
    if type(document) is Map:
        document = document.get("resource_pool", document)
    if type(document) is not Map or not document.keys() & {"local", "nodes"}:
        raise AssayError("this pool has no list of nodes", path, help=_EXAMPLE)
    if "local" in document:
        return [_local_node(document, path)]
    validate(document, _POOL, path)
    nodes: dict[str, Node] = {}
    for index, entry in enumerate(document["nodes"]):
        identity = str(entry.get("id", f"node{index}"))
        if identity in nodes:
            raise entry.error("id", "two nodes have the same id", "give each its own")
        nodes[identity] = _node(identity, entry["resources"])
    return list(nodes.values())


def _local_node(document: Map, path: str) -> Node:
    validate(document, _LOCAL_POOL, path)
    local = document["local"]
    if type(local) is Map:
        return _node("local", local)
    if len(local) > 1:
        raise local.error(1, "local has more than one entry", "put every resource type in the first")
    return _node("local", local[0])


def _node(identity: str, types: Map) -> Node:
    resources: dict[str, Slots] = {"gpus": {}}
    for kind, instances in types.items():
        slots: Slots = {}
        for instance in instances:
            _refuse_misspelt_slots(instance)
            if str(instance["id"]) in slots:
                raise instance.error("id", f"two of the {kind} have the same id", "give each its own")
            slots[str(instance["id"])] = instance.get("slots", 1)
        resources[kind] = slots
    return Node(identity, resources)


def _refuse_misspelt_slots(instance: Map) -> None:
    """Other keys are allowed, but `slot: 4` would leave the instance with one slot."""
    if "slots" in instance:
        return
    for key in instance:
        if difflib.get_close_matches(str(key).lower(), ["slots"], cutoff=0.8):
            raise instance.error(key, f"a resource has no key {key!r}", "did you mean 'slots'?")
