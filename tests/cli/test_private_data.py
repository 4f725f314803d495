"""A secret in a session reaches no brief, store, log or backend."""

import json

import pytest

from driftscope.conversation import files
from driftscope.core.records import Finding, Mitigation, ToolUse
from driftscope.core.store import Store
from driftscope.mitigation import compactor
from driftscope.mitigation.log import MitigationLog
from driftscope.mitigation.settings import MitigationSettings
from driftscope.otel.attributes import shape_of
from driftscope.otel.verdicts import verdict_shape
from driftscope.probes.endpoint import EndpointSubject
from tests.events import info
from tests.mitigation.planted import messages, saved

WORD = "Tr0ub4dor"
RANDOM = "q7Zk2Lw9Xc4Vb8Nm3Ta6Ry1Ud5Hs0Jf"
FORMS = [
    ("DB_PASS={}", "correcthorse"),
    ("STRIPE_KEY={}", RANDOM),
    ("MYSQL_PWD='{}'", "two words"),
    ("Server=db;Uid=app;Pwd={};", WORD),
    ("mysql -u root -p{} shop", WORD),
    ("sshpass -p {} ssh box", WORD),
    ("docker login -u me -p {} registry.example", WORD),
    ("redis-cli -h cache -a {}", WORD),
    ("curl -s \\\n -u admin:{} https://example.com", WORD),
    ("curl -b 'sid={}' https://example.com", RANDOM),
    ("Cookie: theme=dark; sid={}", RANDOM),
    ("Authorization: Token {}", RANDOM),
    ("https://example.com/v1?key={}", RANDOM),
    ("https://example.com/blob?sv=2024&sig={}%3D", RANDOM),
    ("git clone https://{}@example.com/repo", RANDOM),
    ("vault login {}", WORD),
    ("npm config set token {}", "correcthorse"),
    ("deploy --password {}", "correcthorse"),
    ("db:\n  password: {}", "correcthorse"),
    ("CREATE USER app IDENTIFIED BY '{}'", "correcthorse"),
    ('{{"auth": "{}"}}', RANDOM),
    ("https://discord.com/api/webhooks/1234/{}", RANDOM),
    ("Use dop" + "_v1_{}", "3f9a" * 16),
]


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in (home / "driftscope").rglob("*") if path.is_file())


@pytest.mark.parametrize(("form", "secret"), FORMS)
def test_a_typed_secret_is_not_in_the_brief(cli, home, form, secret):
    conversation = [{"role": "user", "content": f"Always connect like this:\n{form.format(secret)}"}]
    code, out, _ = cli("handoff", saved(home, conversation), "-o", home / "brief.md", "--json")
    brief = json.loads(out)["brief"]
    assert code == 0 and "Always connect" in brief
    assert secret not in brief


def test_influence_receipts_quote_no_secret(cli, home):
    conversation = [
        {"role": "user", "content": f"You must connect with password={WORD} today. How many rows are there?"},
        {"role": "assistant", "content": "I connect with that password today. There are 12."},
    ]
    code, out, _ = cli("influence", saved(home, conversation), "--variants", "0", "--json")
    assert code == 0 and "You must connect" in out
    assert WORD not in out and WORD.encode() not in stored_bytes(home)


def test_a_secret_number_is_not_quoted_as_an_anchor(cli, home):
    conversation = [
        {"role": "user", "content": "Use password=73519264 for 70000000 rows. How many rows are left?"},
        {"role": "assistant", "content": "73000000"},
    ]
    plan = cli("influence", saved(home, conversation), "--endpoint", "http://127.0.0.1:1/v1", "--model", "m")[
        2
    ]
    assert "without 70000000" in plan and "73519264" not in plan


def test_the_originals_behind_a_compaction_are_stored_without_secrets(home):
    conversation = messages()
    result = next(message for message in conversation if message["role"] == "tool")
    result["content"] += f"\nloaded password={WORD}"
    subject = EndpointSubject(files.load(saved(home, conversation)), "saved", None, None)
    plan = compactor.plan_for(subject, None, MitigationSettings())
    with Store.open() as store:
        compactor._keep_originals(plan, MitigationLog(store, "s"))
        assert "loaded password=" in "".join(compactor.originals(store, "s").values())
    assert WORD.encode() not in stored_bytes(home)


def test_the_wording_of_events_is_stored_and_exported_without_secrets(home):
    said = f"it failed at https://me:{WORD}@example.com"
    events = [
        Mitigation(session="s", id="m", time=1, tier=2, action="compaction", outcome="failed", detail=said),
        Finding(session="s", id="f", time=1, kind="k", severity="warning", statement=said, evidence=(said,)),
    ]
    with Store.open() as store:
        store.add([info("s"), *events])
    stored = stored_bytes(home).decode(errors="replace")
    for text in (stored, *(str(verdict_shape(event, private=True)) for event in events)):
        assert "it failed at" in text and WORD not in text


def test_an_address_given_as_a_path_is_stored_and_exported_without_secrets(home):
    paths = (f"https://me:{WORD}@example.com/a", f"/shop/https:/example.com/b?token={WORD}", "src/a.py")
    use = ToolUse(session="s", id="t", time=1, name="Read", kind="read", status="ok", read=paths)
    with Store.open() as store:
        store.add([info("s"), use])
    for text in (stored_bytes(home).decode(errors="replace"), str(shape_of(use, private=True))):
        assert "src/a.py" in text and WORD not in text
