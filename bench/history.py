"""Writes a simulated Claude Code history: `python -m bench.history FOLDER [--megabytes 200]`.

Each call has three rows (thinking, text, a tool call or more text), with the final count on the last, and
then a tool result or a prompt. 200 MB is about 225 files, 90,000 lines and 22,500 calls.
"""

import argparse
import base64
import json
import random
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

CALLS_A_SESSION = 100
NOUNS = ["parser", "cache", "router", "session", "index", "schema", "worker", "client", "queue", "report"]
THOUGHTS = [
    "The {a} calls into the {b} before the lock is taken, so the order matters here.",
    "Maybe the {a} is stale after the {b} restarts.",
    "Let me verify that the {a} handles an empty {b}.",
    "Wait, that does not explain the failure in `{a}_{b}`.",
    "As noted earlier, the user wants the {a} left as it is.",
    "I need to read the {a} module and see how the {b} is built, then change line {n}.",
    "Actually, a simpler way is to pass the {a} to the {b} directly.",
    "The test at line {n} expects the {a} to be sorted by the time the {b} reads it.",
]
CODE = [
    "def load_{a}(path: Path, retries: int = {n}) -> dict[str, list[int]]:",
    '    {a} = {{"name": "{b}", "size": {n}}}',
    "    for item in {b}.items():",
    "        if item[{n}] is None:",
    '            raise ValueError(f"no {a} in {{item!r}}")',
    "    # The {a} must be flushed before the {b} is closed.",
    "    return {a}.merge({b}, limit={n})",
    "",
]
COMMANDS = [
    "pytest tests/test_{a}.py -q -k {b}_{n} 2>&1 | tail -20",
    "git status --short",
    "cd src && grep -rn '{a}_{n}' . | head -50",
    'git add -A && git commit -m "Fix the {a} when the {b} is empty ({n})"',
    "uv run ruff check src/{a}.py && uv run pytest -x",
    "sed -n '{n},+40p' src/{a}/{b}.py",
]


@dataclass
class Totals:
    files: int = 0
    lines: int = 0
    calls: int = 0
    output_tokens: int = 0
    bytes: int = 0


class SessionWriter:
    def __init__(self, rng: random.Random, cwd: str, start: float) -> None:
        self.rng, self.cwd, self.time = rng, cwd, start
        self.id, self.parent = self._uuid(), None
        self.context = 15_000
        self.calls = self.output_tokens = 0
        self.code = [self._fill(line) for line in CODE * 40]

    def exchange(self) -> list[str]:
        """The rows of one call and what follows it."""
        rng = self.rng
        rows = [] if self.calls else [self._prompt()]
        message = f"msg_{rng.getrandbits(96):024x}"
        thinking = max(20, int(rng.lognormvariate(5.2, 0.8)))
        thought = " ".join(self._fill(rng.choice(THOUGHTS)) for _ in range(1 + min(thinking // 35, 30)))
        signature = base64.b64encode(rng.randbytes(thinking * 5 // 2)).decode()
        last, result = (
            self._tool() if rng.random() < 0.88 else ({"type": "text", "text": "All tests pass."}, None)
        )
        blocks = [
            {"type": "thinking", "thinking": thought, "signature": signature},
            {"type": "text", "text": self._fill("Next I will change how the {a} uses the {b}.")},
            last,
        ]
        output = thinking + 60
        rows += [
            self._assistant(message, block, output if block is last else 9, thinking) for block in blocks
        ]
        rows.append(self._row("user", **result) if result else self._prompt())
        self.calls += 1
        self.output_tokens += output
        self.context += output + len(rows[-1]) // 8
        if self.context > 180_000:
            facts = {"trigger": "auto", "preTokens": self.context, "postTokens": 20_000}
            rows.append(self._row("system", subtype="compact_boundary", compactMetadata=facts))
            self.context = 20_000
        return rows

    def _tool(self) -> tuple[dict, dict]:
        rng, path = self.rng, self._fill(self.cwd + "/src/{a}/{b}.py")
        name = rng.choices(["Read", "Bash", "Edit", "Grep"], [35, 35, 20, 10])[0]
        start, size = rng.randrange(100), min(int(rng.lognormvariate(3.67, 0.9)), 220)
        output = "\n".join(self.code[start : start + size])
        arguments = {
            "Read": {"file_path": path},
            "Bash": {"command": self._fill(rng.choice(COMMANDS)), "description": "Check the change"},
            "Edit": {"file_path": path, "old_string": self.code[start], "new_string": output[:400]},
            "Grep": {"pattern": rng.choice(NOUNS), "path": self.cwd},
        }[name]
        id = f"toolu_{rng.getrandbits(96):024x}"
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        return {"type": "tool_use", "id": id, "name": name, "input": arguments}, {
            "message": {"role": "user", "content": [result]},
            "toolUseResult": {"stdout": output, "stderr": "", "interrupted": False},
        }

    def _assistant(self, id: str, block: dict, output: int, thinking: int) -> str:
        usage = {
            "input_tokens": 6,
            "cache_creation_input_tokens": 900,
            "cache_read_input_tokens": self.context,
            "output_tokens": output,
            "output_tokens_details": {"thinking_tokens": min(thinking, output)},
            "cache_creation": {"ephemeral_5m_input_tokens": 900, "ephemeral_1h_input_tokens": 0},
            "service_tier": "standard",
        }
        message = {"id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5-20250929"}
        stop = None if output == 9 else "tool_use" if block["type"] == "tool_use" else "end_turn"
        message |= {"content": [block], "stop_reason": stop, "stop_sequence": None, "usage": usage}
        return self._row("assistant", message=message, requestId=f"req_{id[4:]}")

    def _prompt(self) -> str:
        text = self._fill("The {a} drops entries when the {b} is full. Fix it and add a test.")
        return self._row("user", message={"role": "user", "content": text})

    def _row(self, type: str, **fields: object) -> str:
        self.time += self.rng.uniform(0.2, 4)
        stamp = datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        row = {"parentUuid": self.parent, "isSidechain": False, "userType": "external", "cwd": self.cwd}
        self.parent = self._uuid()
        row |= {"sessionId": self.id, "version": "2.1.358", "gitBranch": "main", "type": type, **fields}
        return json.dumps(row | {"uuid": self.parent, "timestamp": stamp}, separators=(",", ":")) + "\n"

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def _fill(self, template: str) -> str:
        return template.format(a=self.rng.choice(NOUNS), b=self.rng.choice(NOUNS), n=self.rng.randrange(400))


def write_history(home: Path, megabytes: float, seed: int = 1) -> Totals:
    """Fills `home/projects`, as CLAUDE_CONFIG_DIR would have it."""
    rng, totals = random.Random(seed), Totals()
    while totals.bytes < megabytes * 1e6:
        project = NOUNS[totals.files % len(NOUNS)]
        writer = SessionWriter(rng, f"/home/dev/{project}", 1_780_000_000 + totals.files * 3600)
        rows = [row for _ in range(CALLS_A_SESSION) for row in writer.exchange()]
        path = home / "projects" / f"-home-dev-{project}" / f"{writer.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        totals.bytes += path.write_text("".join(rows))
        totals.files += 1
        totals.lines += len(rows)
        totals.calls += writer.calls
        totals.output_tokens += writer.output_tokens
    return totals


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabytes", type=float, default=200)
    arguments = parser.parse_args()
    print(write_history(arguments.folder, arguments.megabytes))
