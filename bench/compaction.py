"""How much tier 2 removes without a model, and what planning costs, at two sizes of session.

The session is simulated: an agent reads, searches and rewrites the files of Python's standard library.
Run: python -m bench.compaction
"""

import json
import sysconfig
import time
from pathlib import Path

from driftscope.conversation.model import Conversation
from driftscope.core.sources import Source
from driftscope.mitigation import compaction, verbatim
from driftscope.mitigation.settings import MitigationSettings


def session(calls):
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    messages = [{"role": "system", "content": "You are a coding agent."}]
    for turn in range(calls // 3):
        path = files[turn % len(files)]
        text = path.read_text(errors="replace")[:8000]
        found = "\n".join(
            f"{path.name}:{n}:{line}" for n, line in enumerate(text.splitlines()) if "(" in line
        )
        messages.append({"role": "user", "content": f"Tidy {path.name}, and keep its public names ({turn})."})
        for name, arguments, result in (
            ("read_file", {"path": path.name}, text),
            ("bash", {"command": f"grep -n '(' {path.name}"}, found),
            ("write_file", {"path": path.name, "content": text[:2000]}, "Written."),
        ):
            call = {"id": f"{name}{turn}", "type": "function"}
            call["function"] = {"name": name, "arguments": json.dumps(arguments)}
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        messages.append({"role": "assistant", "content": f"I tidied {path.name}; its names are unchanged."})
    return Conversation.of(messages)


def main():
    print("calls  tokens before  tokens after  removed  typed lost  read CPU s  plan CPU s")
    for calls in (60, 500, 5000):
        before, started = session(calls), time.process_time()
        blocks, read = before.blocks, time.process_time()
        plan, planned = compaction.plan(blocks, MitigationSettings()), time.process_time()
        after = before.apply(plan.view)
        typed = [block.text for block in blocks if block.source is Source.USER]
        lost = len(verbatim.missing(typed, (block.text for block in after.blocks)))
        sizes = f"{before.tokens:13,}  {after.tokens:12,}  {1 - after.tokens / before.tokens:7.0%}"
        print(f"{calls:5}  {sizes}  {lost:10}  {read - started:10.2f}  {planned - read:10.2f}")


if __name__ == "__main__":
    main()
