"""Copies a finished study into the repository: its replies for the demo, and each step's result.

python -m bench.study.pack FOLDER
"""

import json
import sys
from pathlib import Path

from bench.study.recorder import recorded
from driftscope.monitor.demo.recording import RECORDING

RESULTS = Path(__file__).with_name("results.json")


def context_names(folder):
    known = {"clean": []}
    for name in ("small", "large", "with-thinking", "one-message", "compacted", "handed-off"):
        known[name] = json.loads((folder / f"{name}.json").read_text())["messages"]
    return {json.dumps(messages): name for name, messages in known.items()}


def takes(folder):
    names = context_names(folder)
    for name in ("session", "fresh"):
        for turn in json.loads((folder / f"{name}.turns.json").read_text()):
            yield {"context": name, "question": turn["prompt"], "response": turn["response"]}
    for record in recorded(folder / "replies.jsonl"):
        *before, question = record["messages"]
        rules = bool(before) and before[0]["role"] == "system"
        context = names.get(json.dumps(before[rules:]), "unnamed") + "+rules" * rules
        yield {"context": context, "question": question["content"], "response": record["response"]}


def main():
    folder = Path(sys.argv[1])
    RECORDING.write_text("".join(json.dumps(take) + "\n" for take in takes(folder)))
    files = sorted(folder.glob("*.result.json"), key=lambda file: file.stat().st_mtime)
    results = (f'"{file.name.split(".")[0]}": {json.dumps(json.loads(file.read_text()))}' for file in files)
    RESULTS.write_text("{\n" + ",\n".join(results) + "\n}\n")


if __name__ == "__main__":
    main()
