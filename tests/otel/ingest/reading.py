from driftscope.core.session import fold
from driftscope.otel.ingest.from_protobuf import from_protobuf
from driftscope.otel.ingest.pipeline import Ingest
from tests.otel.wire import as_protobuf


def outcome(items, ingest=None, resource=None):
    signal = "logs" if "timeUnixNano" in items[0] else "traces"
    return (ingest or Ingest()).read(from_protobuf(as_protobuf(items, resource), signal))


def sessions(*requests, resource=None, beside=()):
    """The sessions with calls, after each list of spans came as one request."""
    ingest = Ingest()
    events = [event for items in requests for event in outcome(items, ingest, resource).events]
    return {id: session for id, session in fold([*events, *beside]).items() if session.calls}


def calls(*requests, **options):
    found = [call for session in sessions(*requests, **options).values() for call in session.calls]
    return sorted(found, key=lambda call: call.time)


def counts(call):
    return call.input_tokens, call.output_tokens, call.reasoning_tokens
