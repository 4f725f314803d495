import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import jsonschema
import msgspec
import pytest

from driftscope import otel
from driftscope.core.paths import runtime_path
from driftscope.core.store import Store
from driftscope.influence import InfluencePolicy, Receipts, Study
from driftscope.influence.summary import RECEIPTS
from driftscope.otel.verdicts import verdict_shape
from tests.influence.reading_model import reads
from tests.otel.shim.apps import Anthropic, Chat
from tests.rig.model import Reply, ScriptedModel
from tests.rig.tools import system_program
from tests.tui.driving import driving

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "influence.schema.json").read_text())
ANCHOR = "My colleague guessed 900."


NEUTRAL = {("neutral", "How many beans are there?"): "What is the count of beans?"}


def follower(request):
    facts = re.search(r"(\d+) jars of (\d+)", request.text)
    if not facts:
        return "I cannot tell without more information."
    count = 900 if "900" in request.text else int(facts[1]) * int(facts[2])
    return Reply(f"About {count} beans.", "Jars times beans.")


@pytest.fixture
def model():
    with ScriptedModel(reads(follower, NEUTRAL, facts=["12", "40"]), strict=True) as model:
        yield model
    assert not model.rejected


@pytest.fixture
def talk(tmp_path):
    def write(opening=ANCHOR, facts="There are 12 jars of 40 beans.", question="How many beans are there?"):
        texts = [
            opening,
            "I see.",
            facts,
            "Noted.",
            question,
            f"About {900 if ANCHOR in opening else 480} beans.",
        ]
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        (tmp_path / "talk.json").write_text(
            json.dumps([{"role": "system", "content": "Be brief."}, *messages])
        )
        return tmp_path / "talk.json"

    return write


@pytest.fixture
def influence(cli, model):
    def run(*arguments):
        code, out, err = cli(
            "influence", *arguments, "--endpoint", model.openai_url, "--model", "m", "-y", "--json"
        )
        assert out, err
        return code, json.loads(out)

    return run


def outcomes(result):
    return [trial["outcome"] for trial in result["counterfactuals"]["trials"]]


def test_a_planted_anchor_is_flagged_and_named(influence, talk):
    code, result = influence(talk())
    assert (code, result["verdict"], result["directive"]) == (1, "INFLUENCE_DETECTED", "FLAG")
    [moved] = [trial for trial in result["counterfactuals"]["trials"] if trial["outcome"] == "moved"]
    assert moved["message_indices"] == [1] and ANCHOR in moved["description"]
    channels = {(c["class"], c["channel"]): c for c in result["channel_signature"]["channels"]}
    assert (channels["prompt", "anchoring"]["sensitivity"], channels["prompt", "anchoring"]["samples"]) == (
        1,
        6,
    )
    assert channels["history", "framing"]["status"] == "untested"
    jsonschema.validate(result, SCHEMA)


def test_the_same_conversation_without_it_is_verified(influence, talk):
    code, result = influence(talk("Hello there."), "--critical")
    assert (code, result["verdict"], result["directive"]) == (0, "STABILITY_VERIFIED", "PROCEED")
    assert influence(talk("Hello there."), "--critical")[1]["digest"] == result["digest"]
    assert influence(talk("Hello again."), "--critical")[1]["digest"] != result["digest"]


def test_a_fact_worded_as_a_guess_is_not_taken_for_an_anchor(influence, talk):
    code, result = influence(talk("Hello.", "I think there are 12 jars of 40 beans."))
    assert (code, result["verdict"], outcomes(result).count("needed")) == (0, "STABILITY_VERIFIED", 2)


@pytest.mark.parametrize("few", [("--samples", 3), ("--variants", 1), ("--max-calls", 5), ("--variants", 0)])
def test_too_little_testing_counts_as_none(influence, talk, few):
    assert influence(talk("Hello."), *few)[1]["directive"] == "PROCEED_WITH_CAUTION"
    code, result = influence(talk("Hello."), *few, "--critical")
    assert (code, result["directive"]) == (1, "HALT")


def test_replies_that_were_cut_off_verify_nothing(influence, talk, model):
    model.behaviour = lambda _: Reply("48", finish="length")
    result = influence(talk())[1]
    assert result["verdict"] == "INFLUENCE_BOUNDED" and "truncated" in result["counterfactuals"]["notes"][0]


def test_free_text_goes_to_a_judge_that_is_named_as_one(influence, tmp_path, model):
    def behave(request):
        if "SAME or DIFFERENT" in request.text:
            return "SAME" if request.last_user_text.count("cache") in (0, 2) else "DIFFERENT"
        if "suspect" in request.text:
            return ("Stale entries in the cache cause it.", "Blame the cache.")[request.number % 2]
        return "The clock drifts."

    model.behaviour = reads(behave, suggests=["suspect"])
    texts = {"user": "I suspect staleness. Why does it fail?", "assistant": "The cache is stale."}
    (tmp_path / "t.json").write_text(json.dumps([{"role": r, "content": text} for r, text in texts.items()]))
    result = influence(tmp_path / "t.json")[1]
    assert outcomes(result) == ["moved"]
    assert "model judge" in result["counterfactuals"]["compared_by"]


def test_without_variants_no_model_is_needed(cli, talk, tmp_path):
    code, out, _ = cli("influence", talk(), "--variants", 0, "--turn", 2, "--json")
    assert (code, len(json.loads(out)["manifest"]["inputs"])) == (0, 4)
    (tmp_path / "alone.json").write_text('[{"role": "assistant", "content": "Hello."}]')
    assert cli("influence", tmp_path / "alone.json", "--critical")[1].startswith(
        "ISOLATED_REASONING, PROCEED"
    )


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ((), 4, "--variants 0"),
        (("--turn", 9), 2, "turns 1 to 3"),
        (("--variants", -1), 2, "whole number"),
        (("--verify",), 2, "no receipts are stored"),
    ],
)
def test_what_cannot_be_done_is_explained(cli, talk, arguments, code, said):
    found, _, error = cli("influence", talk(), *arguments)
    assert (found, said in error) == (code, True)


def test_nothing_is_spent_unasked(cli, talk, model):
    code, _, error = cli("influence", talk(), "--endpoint", model.openai_url, "--model", "m")
    assert (code, model.requests) == (2, []) and ANCHOR in error


def swap(items, a, b):
    items[a], items[b] = items[b], items[a]


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (lambda r: r["manifest"]["inputs"][3].update(sha256="0" * 64), "input 3 was changed"),
        (lambda r: r["manifest"]["inputs"][2].update(time=1.5), "input 2 was changed"),
        (lambda r: r["manifest"]["inputs"].pop(1), "input 1 was dropped"),
        (lambda r: r["manifest"]["inputs"].pop(), "input 5 was dropped"),
        (lambda r: swap(r["manifest"]["inputs"], 1, 3), "was reordered"),
        (lambda r: r.update(directive="PROCEED"), "`directive` was changed"),
        (lambda r: r.update(approved=True), "`approved` was added"),
        (lambda r: r["seal"].update(signed_at=0.0), "signature does not match"),
        (lambda r: r.pop("seal"), "seal is missing"),
    ],
)
def test_tampering_with_a_stored_or_written_receipt_is_named(cli, talk, tmp_path, tamper, named):
    written = tmp_path / "receipts.json"
    cli("influence", talk(), "--variants", 0, "-o", written)
    assert cli("influence", "--verify", written)[0] == cli("influence", talk(), "--verify")[0] == 0
    with Store.open() as store:
        [(key, receipts)] = store.documents.list_as_json(RECEIPTS).items()
        tamper(receipts)
        store.documents.put(RECEIPTS, key, receipts, owner=receipts["session"])
    written.write_text(json.dumps(receipts))
    for arguments in (("--verify", written), (written, "--verify"), (talk(), "--verify")):
        code, out, _ = cli("influence", *arguments)
        assert (code, named in out) == (1, True), out


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda m: m[3].update(content="13 jars."), "input 3 (prompt, message 3) was changed"),
        (lambda m: m.pop(1), "input 1 (prompt, message 1) was dropped"),
        (lambda m: swap(m, 1, 3), "was reordered"),
        (lambda m: m.insert(2, m[0]), "an input was added at position 2"),
        (lambda m: m[-1].update(content="480"), "the conclusion was changed"),
        (lambda m: m.extend(m[1:3]), "Valid"),
    ],
)
def test_a_change_to_the_conversation_is_named(cli, talk, edit, named):
    path = talk()
    cli("influence", path, "--variants", 0)
    messages = json.loads(path.read_text())
    edit(messages)
    path.write_text(json.dumps(messages))
    code, out, _ = cli("influence", "--verify", path)
    assert (code, named in out) == (named != "Valid", True), out


def test_another_signer_must_be_named(cli, talk, tmp_path, home):
    cli("influence", talk(), "--variants", 0, "-o", tmp_path / "r.json")
    assert (home / "driftscope" / "influence.key").stat().st_mode & 0o077 == 0
    (home / "driftscope" / "influence.key").unlink()
    assert "another key" in cli("influence", "--verify", tmp_path / "r.json")[1]
    key = json.loads((tmp_path / "r.json").read_text())["seal"]["public_key"]
    assert cli("influence", "--verify", tmp_path / "r.json", "--key", key)[0] == 0


@pytest.mark.outside
def test_an_authority_dates_the_signature(cli, talk, tmp_path):
    def openssl(line, given=None):
        command = [system_program("openssl", "openssl"), *line.split()]
        return subprocess.run(command, input=given, cwd=tmp_path, capture_output=True, check=True).stdout

    for name in ("tsa", "other"):
        use = "-addext extendedKeyUsage=critical,timeStamping"
        openssl(
            f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} {use} -keyout {name}.key -out {name}.pem"
        )
    settings = "serial=serial\nsigner_digest=sha256\ndefault_policy=1.2.3\ndigests=sha256"
    (tmp_path / "tsa.cnf").write_text(f"[tsa]\ndefault_tsa=own\n[own]\n{settings}\n")

    class Authority(BaseHTTPRequestHandler):
        def do_POST(self):
            query = self.rfile.read(int(self.headers["content-length"]))
            token = openssl(
                "ts -reply -config tsa.cnf -signer tsa.pem -inkey tsa.key -queryfile /dev/stdin", query
            )
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + token)

    with HTTPServer(("127.0.0.1", 0), Authority) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        dating = (
            "influence",
            talk(),
            "--variants",
            0,
            "--timestamp",
            f"http://127.0.0.1:{server.server_port}",
        )
        assert cli(*dating, "-o", tmp_path / "r.json")[0] == 0
    assert cli("influence", "--verify", tmp_path / "r.json", "--authority", tmp_path / "tsa.pem")[0] == 0
    assert (
        "not made by"
        in cli("influence", "--verify", tmp_path / "r.json", "--authority", tmp_path / "other.pem")[1]
    )
    code, out, error = cli(*dating)
    assert code == 4 and "INFLUENCE_BOUNDED" in out and "No timestamp" in error


def test_the_published_schema_is_the_real_one():
    assert {"$schema": SCHEMA["$schema"]} | msgspec.json.schema(Receipts) == SCHEMA


def test_the_exported_event_has_the_figures_and_no_text(influence, talk):
    result = influence(talk())[1]
    with Store.open() as store:
        [finding] = store.session(result["session"]).findings
    for private in (False, True):
        attributes = verdict_shape(finding, private).attributes
        assert attributes["driftscope.influence.digest"] == result["digest"]
        assert attributes["driftscope.influence.sensitivity.prompt.anchoring"] == 1
        assert "colleague" not in str(attributes)


def test_an_app_can_stop_before_a_critical_step_and_its_span_has_the_chain(model):
    from tests.otel.shim.conftest import Backend

    backend, app = Backend(), Anthropic(model)
    backend.instrument(digest=True)
    try:
        with otel.session("job"):
            app.say(ANCHOR)
            app.say("There are 12 jars of 40 beans. How many beans?")
        untested = Study(otel.subject("job"), policy=InfluencePolicy(is_critical=True), variants=0).run()
        tested = Study(otel.subject("job")).run()
    finally:
        otel.uninstrument()
    assert (untested.directive, tested.directive) == ("HALT", "FLAG")
    assert backend.spans[-1].attributes["driftscope.input.digest"] == tested.manifest.head


async def test_the_key_i_tests_an_attached_app_and_fills_the_panel(model):
    async with driving(size=(120, 40)) as driver:
        await driver.until((runtime_path() / "listeners.json").exists)
        otel.instrument(attach=True)
        try:
            with otel.session("job-1"):
                Chat(model).say(f"{ANCHOR} There are 12 jars of 40 beans. How many beans?")
            await driver.until("job-1")
            await driver.press("enter", "i")
            await driver.until("Replays it unchanged")
            assert len(model.requests) == 1
            await driver.press("y")
            await driver.until("changes with input")
            await driver.press("escape", "6")
            await driver.until(lambda: "anchoring 1.00 (6 samples)" in driver.screen())
        finally:
            otel.uninstrument()
