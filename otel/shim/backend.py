"""Spans and metrics for the team's backend."""

from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace import SpanKind, StatusCode

from ...conversation.data import Json, to_json
from ...conversation.forms.base import Answer
from ...core.records import Call
from ...core.subject import Reply
from .. import attributes as names
from .content import captured
from .options import Options
from .outgoing import Outgoing
from .providers import Providers, app_tracers

SCOPE = "driftscope.shim"
_LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
_TOKEN_BUCKETS = [4**power for power in range(14)]
_SECOND_BUCKETS = [0.01 * 2**power for power in range(14)]
_OWN = ("driftscope.", "gen_ai.usage.", "gen_ai.conversation.")


class Backend:
    def __init__(self, providers: Providers, options: Options) -> None:
        self._providers, self._options = providers, options
        self._tracer: tuple[object, trace.Tracer] | None = None
        self._histograms: tuple[object, list[metrics.Histogram]] | None = None

    def write(
        self, shape: names.Shape, start: float, end: float, parent: Context | None
    ) -> trace.Span | None:
        """A span is made only once its call has ended, which costs least."""
        span = self.start(shape, start, parent)
        if span:
            if shape.failed:
                span.set_status(StatusCode.ERROR)
            span.end(int(end * 1e9))
        return span

    def start(self, shape: names.Shape, start: float, parent: Context | None) -> trace.Span | None:
        provider = self._providers.tracers()
        if provider is None:
            return None
        if self._tracer is None or self._tracer[0] is not provider:
            self._tracer = provider, provider.get_tracer(SCOPE)
        kind = SpanKind.CLIENT if shape.client else SpanKind.INTERNAL
        return self._tracer[1].start_span(
            shape.name, parent, kind, shape.attributes, start_time=int(start * 1e9)
        )

    def write_call(
        self, call: Call, extra: names.Attributes, exchange: Outgoing, answer: Answer
    ) -> trace.Span | None:
        """Returns the span that stands for the call, if there is one."""
        other = exchange.other_span
        if other is not None and not other.is_recording():
            return other
        if other is None and exchange.traced_by_sdk and app_tracers():
            return None
        if self._providers.tracers() is None:
            return None
        attributes = names.call_attributes(call) | extra
        if other is not None:
            return self._add_to(other, call, attributes, exchange)
        self._describe(attributes, call, exchange, answer)
        name = f"{attributes[names.OPERATION]} {attributes.get(names.REQUEST_MODEL, '')}".rstrip()
        shape = names.Shape(name, True, attributes, call.stop == "error")
        span = self.write(shape, call.time, call.time + (call.duration or 0), exchange.parent)
        if span and self._options.content_in_events:
            _emit_details(span, attributes, captured(exchange.sent(), answer, call.stop or ""))
        return span

    def _add_to(
        self, other: trace.Span, call: Call, attributes: names.Attributes, exchange: Outgoing
    ) -> trace.Span | None:
        """A second span would double the team's totals, so what we know goes on the other's."""
        if names.RECORD not in getattr(other, "attributes", ()):
            own = {name: value for name, value in attributes.items() if name.startswith(_OWN)}
            other.set_attributes(own | {names.ID: call.id})
            return other
        from ..verdicts import OWN_USAGE_NAMES

        # That span covers several calls, as around an automatic tool loop.
        renamed = {OWN_USAGE_NAMES.get(name, name): value for name, value in attributes.items()}
        shape = names.Shape(f"chat {call.model}", True, renamed, call.stop == "error")
        return self.write(shape, call.time, call.time + (call.duration or 0), exchange.parent)

    def _describe(self, attributes: names.Attributes, call: Call, exchange: Outgoing, answer: Answer) -> None:
        params = exchange.sent_params
        sampling = exchange.destination.form.sampling(params)
        attributes |= _dimensions(call.model, exchange)
        if not answer.model:
            attributes.pop(names.RESPONSE_MODEL, None)
        if answer.id != call.id:
            attributes[names.ID] = attributes.pop(names.RESPONSE_ID)
        values: dict[str, Any] = {
            names.RESPONSE_ID: answer.id or None,
            names.REQUEST_MAX_TOKENS: next(filter(None, map(sampling.get, _LIMITS)), None),
            names.REQUEST_TEMPERATURE: sampling.get("temperature"),
            names.REQUEST_TOP_P: sampling.get("top_p", sampling.get("topP")),
            names.REQUEST_STREAM: params.get("stream") or exchange.first_chunk is not None or None,
            names.FIRST_CHUNK: exchange.first_chunk,
        }
        attributes |= {name: value for name, value in values.items() if value is not None}
        if self._options.content_in_spans:
            content = captured(exchange.sent(), answer, call.stop or "")
            attributes |= {name: to_json(value) for name, value in content.items()}

    def measure(self, exchange: Outgoing, reply: Reply, seconds: float) -> None:
        provider = self._providers.meters()
        if provider is None or exchange.other_span or (exchange.traced_by_sdk and app_tracers()):
            return
        if self._histograms is None or self._histograms[0] is not provider:
            self._histograms = provider, _histograms(provider.get_meter(SCOPE))
        tokens, duration, first_chunk = self._histograms[1]
        dimensions = _dimensions(reply.model or exchange.sent_params.get("model"), exchange)
        duration.record(seconds, dimensions)
        if exchange.first_chunk is not None:
            first_chunk.record(exchange.first_chunk, dimensions)
        for kind, count in (("input", reply.input_tokens), ("output", reply.output_tokens)):
            if count is not None:
                tokens.record(count, dimensions | {names.TOKEN_TYPE: kind})


def _dimensions(model: str | None, exchange: Outgoing) -> names.Attributes:
    destination = exchange.destination
    values = {
        names.OPERATION: destination.form.operation,
        names.PROVIDER: destination.provider,
        names.REQUEST_MODEL: exchange.sent_params.get("model"),
        names.RESPONSE_MODEL: model,
        names.SERVER_ADDRESS: destination.host,
        names.SERVER_PORT: destination.port,
        names.ERROR_TYPE: exchange.error,
    }
    return {name: value for name, value in values.items() if value}


def _histograms(meter: metrics.Meter) -> list[metrics.Histogram]:
    described = (
        (names.TOKEN_USAGE_METRIC, "{token}", "Number of input and output tokens used.", _TOKEN_BUCKETS),
        (names.DURATION_METRIC, "s", "GenAI operation duration.", _SECOND_BUCKETS),
        (names.FIRST_CHUNK_METRIC, "s", "Time to the first chunk of a stream.", _SECOND_BUCKETS),
    )
    return [
        meter.create_histogram(name, unit, text, explicit_bucket_boundaries_advisory=buckets)
        for name, unit, text, buckets in described
    ]


def _emit_details(span: trace.Span, attributes: names.Attributes, content: dict[str, list[Json]]) -> None:
    from opentelemetry._logs import get_logger

    get_logger(SCOPE).emit(
        event_name="gen_ai.client.inference.operation.details",
        context=trace.set_span_in_context(span),
        attributes={name: value for name, value in attributes.items() if name.startswith("gen_ai.")}
        | content,
    )
