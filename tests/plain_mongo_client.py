"""Replays a case with PyMongo alone, as a check on assay's verdicts."""

import contextlib
import json
import re

import pymongo
from bson import json_util
from bson.codec_options import DatetimeConversion

DATABASE = "replayed"
# PyMongo turns these into other types.
UNSENDABLE = ("types/symbol/", "types/dbPointer/", "types/undefined/")
_JSON = json_util.CANONICAL_JSON_OPTIONS.with_options(datetime_conversion=DatetimeConversion.DATETIME_MS)
_CLUSTER_FIELDS = ("$clusterTime", "operationTime", "electionId", "opTime", "commitQuorum")


def connected(uri):
    options = {"datetime_conversion": "DATETIME_MS", "socketTimeoutMS": 10_000, "retryWrites": False}
    return pymongo.MongoClient(uri, directConnection=True, **options)


def read(path):
    return json_util.loads(path.read_text().replace("{{.Database}}", DATABASE), json_options=_JSON)


def fixtures_for(folder, cases):
    """The collections that the cases name. Of the many documents in `updated`, only those that they update."""
    requests = [case["request"] for case in cases]
    text = json_util.dumps(requests, json_options=_JSON)
    fixtures = {}
    for path in folder.glob("*.fixture.json"):
        name = path.name.removesuffix(".fixture.json")
        if f'"{name}"' in text:
            content = read(path)
            fixtures[name] = content if isinstance(content, dict) else {"documents": content}
    if updated := fixtures.get("updated"):
        ids = {request["query"]["_id"] for request in requests}
        updated["documents"] = [document for document in updated["documents"] if document["_id"] in ids]
    return fixtures


def load(client, fixtures):
    """Gives the fixtures without the documents that the server refused."""
    client.drop_database(DATABASE)
    database = client[DATABASE]
    taken = {}
    for name, fixture in fixtures.items():
        database.command({"create": name, **fixture.get("options", {})})
        if "indexes" in fixture:
            database.command({"createIndexes": name, "indexes": fixture["indexes"]})
        documents = []
        for document in fixture["documents"]:
            with contextlib.suppress(pymongo.errors.OperationFailure):
                database[name].insert_one(document)
                documents.append(document)
        taken[name] = fixture | {"documents": documents}
    return taken


def replayed(client, cases):
    """What is to be compared of the last case's reply."""
    values, sessions = {}, {}
    for case in cases:
        request = _filled(case["request"], values)
        database = client[request.pop("$db")]
        label = case.get("session")
        if label not in sessions:
            sessions[label] = client.start_session(causal_consistency=False)

        def send(command, database=database, session=sessions[label]):
            return database.command(command, check=False, session=session, codec_options=client.codec_options)

        try:
            reply = send(request)
        except pymongo.errors.ConnectionFailure:
            return "no reply"
        while case.get("follow") and reply.get("cursor", {}).get("id"):
            cursor = reply["cursor"]
            more = send({"getMore": cursor["id"], "collection": next(iter(request.values()))})["cursor"]
            cursor.update(id=more["id"], firstBatch=cursor["firstBatch"] + more["nextBatch"])
        for name, path in case.get("save", {}).items():
            values[name] = _at(reply, path)
    return comparable({name: value for name, value in reply.items() if name not in _CLUSTER_FIELDS}, cases[-1])


def comparable(reply, case):
    """With types spelled out, and without what the case's response leaves open."""

    def spelled(value):
        return json.loads(json_util.dumps(value, json_options=_JSON))

    def masked(value, expected):
        is_pattern = isinstance(expected, str) and re.search(r"<\w+.*>", expected)
        if is_pattern or (isinstance(expected, dict) and "$saved" in expected):
            return "open"
        if isinstance(value, dict) and isinstance(expected, dict):
            return {name: masked(item, expected.get(name)) for name, item in value.items()}
        if isinstance(value, list) and isinstance(expected, list) and len(value) == len(expected):
            return list(map(masked, value, expected))
        return value

    compared = masked(spelled(reply), spelled(case["response"]))
    return _sorted(compared) if "unordered" in case else compared


def _sorted(value):
    if isinstance(value, dict):
        return {name: _sorted(value[name]) for name in sorted(value)}
    return sorted(map(_sorted, value), key=repr) if isinstance(value, list) else value


def _filled(value, values):
    if isinstance(value, dict):
        return values[value["$saved"]] if "$saved" in value else {k: _filled(v, values) for k, v in value.items()}
    return [_filled(item, values) for item in value] if isinstance(value, list) else value


def _at(value, path):
    for name in re.findall(r"\w+", path):
        value = value[int(name) if name.isdigit() else name]
    return value
