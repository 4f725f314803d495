"""Prints a llama.cpp server's chat template, changed to show the model's earlier tool calls.

python -m bench.study.template http://127.0.0.1:8089 > tools.jinja

SmolLM3's own leaves them out, and llama.cpp then does not read tool calls in its replies either.
"""

import json
import sys
import urllib.request

_END_OF_REPLY = r"""{{- content.lstrip("\n") + "<|im_end|>\n" -}}"""
_WITH_CALLS = r"""{{- content.lstrip("\n") -}}
        {%- for call in message.tool_calls or [] -%}
            {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
            {{- call.function.arguments | tojson + '}\n</tool_call>' -}}
        {%- endfor -%}
        {{- "<|im_end|>\n" -}}"""

if __name__ == "__main__":
    with urllib.request.urlopen(f"{sys.argv[1]}/props") as response:
        template = json.load(response)["chat_template"]
    if _END_OF_REPLY not in template:
        raise SystemExit("this is not SmolLM3's own template")
    print(template.replace(_END_OF_REPLY, _WITH_CALLS), end="")
