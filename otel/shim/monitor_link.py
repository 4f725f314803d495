"""The local monitor: found through the runtime folder, and sent OTLP as JSON.

It gets every call, whatever the app's own sampler drops.
"""

import http.client
import os
import ssl
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...conversation.data import Json, to_json
from ...core import paths, services
from ...core.readings import RECEIVED
from ...core.records import (
    Call,
    Evaluation,
    Event,
    Finding,
    Mitigation,
    ProbeResult,
    SessionInfo,
    Snooze,
    ToolUse,
)
from .. import attributes as names
from .backend import SCOPE
from .safety import Shield

_SECONDS = 5
_DESCRIBING = ("service.", names.HOST, names.POD, *names.ENVIRONMENTS)
_storing = Shield("storing paths for the ledger")


class Item(NamedTuple):
    event: Event
    extra: names.Attributes
    ended: float
    span_ids: tuple[int, int] | None  # of its trace and its span, if it has one


class _Listeners(msgspec.Struct):
    pid: int
    http: str | None = None
    token: str | None = None
    certificate: str | None = None  # its file, if the monitor speaks TLS


def shape_of(event: Event, private: bool) -> names.Shape:
    if isinstance(event, Finding | ProbeResult | Mitigation):
        from ..verdicts import verdict_shape

        return verdict_shape(event, private)
    if isinstance(event, Snooze | Evaluation):
        raise TypeError("this belongs to a monitor's own store")
    return names.shape_of(event, private)


class MonitorLink:
    def __init__(self, resource: Callable[[], Mapping[str, Any]], stores_paths: bool) -> None:
        self._resource = resource
        self._stores_paths = stores_paths
        self._file, self._store_file = paths.runtime_path() / "listeners.json", paths.store_file()
        self._found: _Listeners | None = None
        self._service: list[msgspec.Raw] | None = None

    def find(self) -> bool:
        try:
            found = msgspec.json.decode(self._file.read_bytes(), type=_Listeners)
            os.kill(found.pid, 0)
            ours = self._file.stat().st_uid == os.getuid()
        except (OSError, msgspec.DecodeError):
            return False
        self._found = found if ours and found.http else None
        return self._found is not None

    def send(self, items: Sequence[Item]) -> None:
        """Raises OSError if it is worth trying again."""
        if self._service is None:
            self._service = [
                _pair(*one) for one in self._resource().items() if one[0].startswith(_DESCRIBING)
            ]
        spans = {"scope": {"name": SCOPE}, "spans": [_span(item) for item in items]}
        self._post({"resourceSpans": [{"resource": {"attributes": self._service}, "scopeSpans": [spans]}]})
        with _storing:
            self._store([item.event for item in items if _names_paths(item.event)])

    def _post(self, request: Json) -> None:
        found = self._found
        assert found and found.http
        host, _, port = found.http.rpartition(":")
        local = {"0.0.0.0": "127.0.0.1", "[::]": "::1"}.get(host, host.strip("[]"))
        headers = {"content-type": "application/json"}
        if found.token:
            headers["authorization"] = f"Bearer {found.token}"
        if found.certificate:
            trusting = _trusting(found.certificate)
            connection = http.client.HTTPSConnection(local, int(port), timeout=_SECONDS, context=trusting)
        else:
            connection = http.client.HTTPConnection(local, int(port), timeout=_SECONDS)
        try:
            connection.request("POST", "/v1/traces", msgspec.json.encode(request), headers)
            response = connection.getresponse()
            response.read()
        except http.client.HTTPException as error:
            raise ConnectionError(repr(error)) from error
        finally:
            connection.close()
        if response.status in (429, 502, 503, 504):
            raise ConnectionError(f"status {response.status}")
        if response.status != 200:
            raise ValueError(f"the monitor answered {response.status}")

    def _store(self, uses: list[Event]) -> None:
        """Nothing that arrives over OTLP may name a path or a program, so these go straight to the store."""
        if not (uses and self._stores_paths):
            return
        from ...core.store import Store

        service = str(self._resource()["service.name"])
        with Store.open_in_app(self._store_file) as store:
            ids = {name: services.claim(store, name, service) for name in {use.session for use in uses}}
            cwd = str(Path.cwd())
            folders = {
                use.session: SessionInfo(
                    session=use.session, id=ids[use.session], time=use.time, origin="shim", cwd=cwd
                )
                for use in uses
            }
            # As for anything received: the app exports these itself, so the monitor must not send them on.
            events = (*uses, *folders.values())
            store.add(replace(event, session=ids[event.session], claim=RECEIVED) for event in events)


def _trusting(certificate: str) -> ssl.SSLContext:
    """The monitor's very certificate, which is made out to its public name and not to loopback."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(certificate)
    return context


def _names_paths(event: Event) -> bool:
    return isinstance(event, ToolUse) and bool(event.read or event.edited or event.commands or event.plan)


def _span(item: Item) -> Json:
    shape = shape_of(item.event, private=not isinstance(item.event, ToolUse))
    pair = _recurring_pair if isinstance(item.event, Call) else _pair
    ids = item.span_ids
    return {
        "traceId": f"{ids[0]:032x}" if ids else os.urandom(16).hex(),
        "spanId": f"{ids[1]:016x}" if ids else os.urandom(8).hex(),
        "name": msgspec.Raw(to_json(shape.name)),
        "kind": 3 if shape.client else 1,
        "startTimeUnixNano": int(item.event.time * 1e9),
        "endTimeUnixNano": int(item.ended * 1e9),
        "attributes": list(starmap(pair, (shape.attributes | item.extra).items())),
    }


_KINDS: dict[type, str] = {str: "stringValue", int: "intValue", bool: "boolValue", float: "doubleValue"}


def _pair(name: str, value: Any) -> msgspec.Raw:
    kind = _KINDS.get(value.__class__)
    return msgspec.Raw(to_json({"key": name, "value": {kind: value} if kind else _listed(value)}))


# Most attributes of a call are those of the calls before it.
_recurring_pair = lru_cache(maxsize=512, typed=True)(_pair)


def _listed(values: Any) -> Json:
    if isinstance(values, str):
        return {"stringValue": str(values)}
    return {"arrayValue": {"values": [{"stringValue": str(value)} for value in values]}}
