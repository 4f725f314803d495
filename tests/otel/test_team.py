"""An app on one host and the team's `serve` on another, which here are two homes. And TLS between them."""

import json
import os
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx
import pytest

from driftscope.audit.incidents.log import incidents
from driftscope.core.paths import store_file
from driftscope.core.records import Measurement, ProbeResult
from driftscope.core.store import Store
from tests.events import write_claude
from tests.otel.serving import Serve, sink, until
from tests.otel.shim.chat_server import Customer, forked_workers
from tests.otel.shim.conftest import model  # noqa: F401
from tests.otel.shim.test_programs import CALL, environment, python  # noqa: F401
from tests.otel.shim.test_workers import talk
from tests.rig.certificates import made_in

PLACE = "deployment.environment.name=prod,host.name=node-7,k8s.pod.name=web-1"
APP = f"import driftscope.otel as otel\notel.instrument()\n{CALL}\nwith otel.session('chat'):\n    call()\n"


@contextmanager
def on_another_host(home):
    own = os.environ["DRIFTSCOPE_HOME"]
    os.environ["DRIFTSCOPE_HOME"] = str(home / "elsewhere")
    try:
        yield
    finally:
        os.environ["DRIFTSCOPE_HOME"] = own


def test_an_alert_names_the_place_and_a_handoff_on_the_apps_host_settles_it(home, configure, cli):
    link = "https://jaeger.example/trace/{trace_id}?q={session}"
    with sink() as pager:
        route = f'[[alerts.route]]\nto = "{pager.url}/page"\nseverity = "critical"\n'
        configure(f'[incidents]\ngrace_minutes = 0\n[alerts]\ntrace_url = "{link}"\n{route}')
        with Serve() as serve, Store.open() as store, on_another_host(home):
            variables = {
                "OTEL_EXPORTER_OTLP_ENDPOINT": serve.url,
                "OTEL_BSP_SCHEDULE_DELAY": "50",
                "OTEL_SERVICE_NAME": "support",
                "OTEL_RESOURCE_ATTRIBUTES": PLACE,
            }
            with forked_workers(1, **variables) as ports:
                talk(Customer("ticket <1>"), ports * 3)
                session = until(lambda: store.session("ticket <1>"), "the session")
                drop = Measurement(verdict="drift", ratio=0.3, interval=(0.2, 0.4), samples=20)
                store.add([ProbeResult(session=session.id, id="probe", time=time.time(), length=drop)])
                alert = json.loads(until(lambda: pager.bodies("/page"), "the page")[0])

                assert not store_file().exists()
                code, _, err = cli("handoff", "ticket <1>", "--yes")
                assert code == 0, err
                until(lambda: len(pager.bodies("/page")) == 2, "the recovery")
            [incident] = incidents([store])
            traces = [call.trace_id for call in store.session(session.id).calls]
    assert (alert["app_host"], alert["pod"], alert["environment"]) == ("node-7", "web-1", "prod")
    assert alert["trace_url"] == link.format(trace_id=traces[-1], session=quote("ticket <1>"))
    for line in ("Host: node-7", "Pod: web-1", "Environment: prod", f"Trace: {alert['trace_url']}"):
        assert line in alert["text"].splitlines()
    assert incident.state == "resolved" and "Handed off" in incident.history[-1].text


@pytest.mark.parametrize(
    "url", ["jaeger/{trace_id}", "https://{session}.example/", "https://a.example/{span}"]
)
def test_a_bad_trace_link_is_explained(configure, cli, url):
    configure(f'[alerts]\ntrace_url = "{url}"')
    code, _, err = cli("alerts")
    assert code == 2 and "trace_url" in err


def test_a_backend_that_takes_only_traces_is_offered_metrics_once_and_quietly():
    with sink() as backend:
        asked = []
        backend.answer = lambda path, _: asked.append(path) or (200 if path == "/v1/traces" else 404)
        variables = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}
        app = APP + "for _ in range(3):\n    otel.flush()\n    call()"
        done = subprocess.run([sys.executable, "-c", app], env=variables, capture_output=True, text=True)
    assert (done.stderr, asked.count("/v1/metrics"), len(backend.spans())) == ("", 1, 4)


def test_the_receiver_and_the_exporter_speak_tls(home, configure, cli):
    files = made_in(home)
    configure(f'[otlp]\ntls_certificate = "{files.certificate}"\ntls_key = "{files.key}"')
    with Serve() as serve, Store.open() as store:
        urls = {"grpc": f"https://{serve.listeners['grpc']}", "http": f"https://{serve.listeners['http']}"}
        python(APP)  # It finds the local monitor by itself.
        with on_another_host(home):
            export = [sys.executable, "-m", "driftscope.cli", "export", "--to", f"{urls['http']}/v1/traces"]
            file = write_claude(home / "no", "untrusted", [1])
            untrusting = subprocess.Popen([*export, file], stderr=subprocess.PIPE, text=True)
            os.environ["OTEL_EXPORTER_OTLP_CERTIFICATE"] = files.authority
            for name, url in (("grpc", urls["grpc"]), ("http", f"{urls['http']}/v1/traces")):
                code, _, err = cli("export", write_claude(home / name, name, [1, 2]), "--to", url)
                assert code == 0, err
            os.environ.update(OTEL_EXPORTER_OTLP_ENDPOINT=urls["grpc"], OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
            python(APP.replace("'chat'", "'remote'"))
            assert "CERTIFICATE_VERIFY_FAILED" in untrusting.communicate()[1] and untrusting.returncode == 4
        calls = {id: len(store.session(id).calls) for id in store.session_ids()}
        with pytest.raises(httpx.TransportError):
            serve.health()
    assert calls == {"chat": 1, "grpc": 2, "http": 2, "remote": 1}


def test_the_proxy_speaks_tls(home, model):  # noqa: F811
    files = made_in(home)
    command = [sys.executable, "-m", "driftscope.cli", "proxy", "--upstream", model.url, "--listen", "0"]
    command += ["--tls-certificate", files.certificate, "--tls-key", files.key]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            url = proxy.stderr.readline().split()[1]
            body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
            trust = ssl.create_default_context(cafile=files.authority)
            assert httpx.post(f"{url}/v1/chat/completions", json=body, verify=trust).status_code == 200
        finally:
            proxy.terminate()
        assert proxy.stderr.read() == ""
    assert url.startswith("https://") and proxy.returncode == 0


def test_a_certificate_that_cannot_be_used_is_named(home, configure, cli):
    files = made_in(home)
    configure(f'[otlp]\ntls_certificate = "{files.authority}"\ntls_key = "{files.key}"')
    code, _, err = cli("serve")
    assert code == 2 and files.authority in err and "not a pair" in err
    os.environ["OTEL_EXPORTER_OTLP_CERTIFICATE"] = str(home / "missing.pem")
    code, _, err = cli("export", "--to", "https://127.0.0.1:1")
    assert code == 2 and "missing.pem" in err
