"""The collections that scenarios start from."""

from typing import Any

CASELESS = {"locale": "en", "strength": 2}
WORDS = ["heron", "Heron", "HERON", "héron", "egret", "Egret", "zebra", "ägg", "item 10", "item 9", "black-bird"]

FIXTURES: dict[str, Any] = {
    "birds": [
        {"_id": 1, "name": "heron", "family": "wader", "seen": 4, "places": ["lake", "river"]},
        {"_id": 2, "name": "egret", "family": "wader", "seen": 2, "places": ["lake"]},
        {"_id": 3, "name": "robin", "family": "songbird", "seen": 9, "places": ["garden", "wood"]},
        {"_id": 4, "name": "wren", "family": "songbird", "seen": 6, "places": ["wood"]},
        {"_id": 5, "name": "kestrel", "family": "raptor", "seen": 1, "places": []},
        {"_id": 6, "name": "osprey", "family": "raptor", "seen": 3, "places": ["lake", "coast"]},
        {"_id": 7, "name": "puffin", "seen": 7},
    ],
    "rings": {
        "indexes": [{"key": {"code": 1}, "name": "code", "unique": True}],
        "documents": [{"_id": 1, "code": "A1"}, {"_id": 2, "code": "B2"}, {"_id": 3, "code": "C3"}],
    },
    "words": {
        "options": {"collation": CASELESS},
        "documents": [{"_id": number, "word": word} for number, word in enumerate(WORDS, 1)],
    },
    "counts": {
        "options": {"validator": {"seen": {"$gte": 0}}},
        "documents": [{"_id": 1, "seen": 0}, {"_id": 2, "seen": 5}],
    },
}
