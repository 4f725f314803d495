"""Uses driftscope from outside, as a script would, and notes the names in all that comes back."""

import contextlib
import io
import json
import re
from pathlib import Path

import httpx

from driftscope.cli.main import main
from tests.mitigation.planted import thinker
from tests.otel.serving import Serve, sink, until
from tests.rig.model import ScriptedModel
from tests.rig.noise import FAINT_NOISE

COMMANDS = """\
sessions
sessions .claude
show work
obligations work
obligations --trust --yes @shop
post-write Round_the_total @shop
probes
probes math
verdict measurements.csv
baseline chat.json MODEL
probe chat.json MODEL
incidents
diagnose chat.json MODEL
influence chat.json MODEL --variants 2 --samples 2 -o receipts.json
influence --verify receipts.json
influence chat.json MODEL --variants 2 --samples 2 --vary anchoring e E --vary framing e ee
compact chat.json -o compacted.json
handoff chat.json -o brief.md
mitigate chat.json MODEL -o mitigated.json
probe compacted.json MODEL --max-samples 2
rules add --everywhere
rules
routing
gate build.toml --reference build.toml --turns 0,2 --yes --saved-reference reference.json
gate build.toml --reference build.toml --turns 0,3 --yes --max-calls 40
incidents --all
alerts silence 2h --project elsewhere --reason moving
alerts
audit work
hooks install claude-code codex gemini-cli opencode
hooks status
doctor
prune --older-than 9999d --dry-run
export .claude --to BACKEND --private
"""


def run(*arguments):
    printed = io.TextIOWrapper(io.BytesIO(), write_through=True)
    with contextlib.redirect_stdout(printed):
        code = main([*arguments, "--json"])
    assert code in (0, 1, 3), f"{arguments} exited with {code}"
    return json.loads(printed.buffer.getvalue())


def tour(home):
    """Maps each name to the JSON types seen under it."""
    seen = {}
    with ScriptedModel(thinker(noise=FAINT_NOISE, shows_text=True)) as model, sink() as backend:
        (home / "build.toml").write_text(f'endpoint = "{model.openai_url}"\nmodel = "m"\n')
        for line in COMMANDS.splitlines():
            words, _, folder = line.partition(" @")
            words = words.replace("MODEL", f"--endpoint {model.openai_url} --model m --yes")
            words = words.replace("BACKEND", f"{backend.url}/v1/traces")
            with contextlib.chdir(home / folder):
                _note_fields(f"{line}: ", run(*words.split()), seen)
        _note_telemetry(home, backend, seen)
    return {name: sorted(types) for name, types in sorted(seen.items())}


def _note_fields(name, value, seen):
    kind = "number" if type(value) in (int, float) else type(value).__name__
    seen.setdefault(name, set()).add(kind)
    if isinstance(value, dict):
        for key, inner in value.items():
            _note_fields(f"{name}.{key}", inner, seen)
    elif isinstance(value, list):
        for inner in value:
            _note_fields(f"{name}.[]", inner, seen)


def _note_telemetry(home, backend, seen):
    settings = Path(home, "driftscope", "config.toml")
    before = settings.read_text()
    settings.write_text(f'{before}[export]\nto = "{backend.url}/v1/traces"\nsettle_seconds = 0\n')
    with Serve() as serve:
        until(lambda: backend.bodies("/v1/metrics"), "the store to be exported")
        serve.send([])
        page = httpx.get(f"{serve.url}/metrics").text
        _note_fields("/healthz: ", httpx.get(f"{serve.url}/healthz").json(), seen)
    settings.write_text(before)
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", page, re.M):
        seen[f"metric {name}"] = {kind}
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", page, re.M):
        for label in re.findall(r'(\w+)="', labels):
            seen[f"metric {name} by {label}"] = {"str"}
    for span in backend.spans():
        for pair in span.attributes:
            seen.setdefault(f"span attribute {pair.key}", set()).add(pair.value.WhichOneof("value"))
