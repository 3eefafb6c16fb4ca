import json
from pathlib import Path

for file in sorted(Path("../published").glob("*.json")):
    group = json.loads(file.read_bytes())
    for test in group["tests"]:
        given = {"version": group["version"], "text": test["text"]}
        expected = "invalid" if test.get("invalid") else test["bytes"]
        print(json.dumps({"name": f"{file.stem}/{test['comment']}", "input": given, "expected": expected}))
