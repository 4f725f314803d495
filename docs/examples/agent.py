"""A small coding agent that driftscope watches. It can read and write files in the current folder.

export OPENAI_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=dummy MODEL=qwen3
python agent.py "Summarise README.md" "Now write that to summary.txt"

With no arguments it reads prompts from standard input, and stays attached until that ends.
"""

import json
import os
import sys
from pathlib import Path

from openai import OpenAI

from driftscope.otel import instrument

instrument(attach=True)


def read_file(path):
    return inside(path).read_text()


def write_file(path, text):
    inside(path).write_text(text)
    return "Written."


def inside(path):
    if not Path(path).resolve().is_relative_to(Path.cwd()):
        raise OSError(f"{path} is outside the working folder")
    return Path(path)


def described(function, *arguments):
    properties = {name: {"type": "string"} for name in arguments}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": function.__name__, "parameters": schema}}


FUNCTIONS = {"read_file": read_file, "write_file": write_file}
TOOLS = [described(read_file, "path"), described(write_file, "path", "text")]


def run_tool(call):
    try:
        return FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
    except (OSError, KeyError, TypeError, ValueError) as error:
        return f"Error: {error}"


def main():
    client, model = OpenAI(), os.environ.get("MODEL", "gpt-5")
    messages = [{"role": "system", "content": "You are a careful coding agent."}]
    for prompt in sys.argv[1:] or sys.stdin:
        messages.append({"role": "user", "content": prompt.strip()})
        while True:
            reply = (
                client.chat.completions.create(model=model, messages=messages, tools=TOOLS).choices[0].message
            )
            messages.append(reply)
            if not reply.tool_calls:
                break
            messages += [
                {"role": "tool", "tool_call_id": c.id, "content": run_tool(c)} for c in reply.tool_calls
            ]
        print(reply.content, flush=True)


if __name__ == "__main__":
    main()
