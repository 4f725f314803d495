"""What every patched method does: send our change if there is one, fall back to the app's own, and record."""

from collections.abc import Callable
from contextvars import ContextVar
from types import TracebackType
from typing import Any, NamedTuple

from opentelemetry import context

from ....conversation.data import Json
from ..exchange import REFUSING_STATUSES, Exchange
from ..patching import Method
from ..safety import Shield

current: ContextVar[Exchange | None] = ContextVar("driftscope.calling", default=None)
_beginning = Shield("reading a request")
_changing = Shield("writing a changed request")
_receiving = Shield("reading a response")


class Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class WatchedCall:
    """One call of a patched method. Each library has a subclass."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange

    def with_body(self, body: Json) -> Arguments:
        """The method's arguments for sending this in the place of the app's request."""
        raise NotImplementedError

    def receive(self, result: Any) -> None:
        """Ends the exchange with what the method returned, or reads along if that has yet to arrive."""

    def status_of(self, error: Exception) -> object:
        return getattr(error, "status_code", None)

    def fail(self, error: BaseException) -> None:
        self.exchange.end(error=error)


# It takes the method's own arguments, and returns None for a call that is not to a model.
Begin = Callable[..., WatchedCall | None]


def blocking(begin: Begin) -> Callable[[Method], Method]:
    def wrap(original: Method) -> Method:
        def method(*args: Any, **kwargs: Any) -> Any:
            with _Attempt(begin, args, kwargs) as attempt:
                if changed := attempt.changed():
                    try:
                        result = original(*changed.args, **changed.kwargs)
                    except Exception as error:
                        if not attempt.raised_refusal(error):
                            raise
                    else:
                        if not _is_refusal(result):
                            return attempt.received(result)
                        attempt.refused_with(result.read())
                return attempt.received(original(*args, **kwargs))

        return method

    return wrap


def awaited(begin: Begin) -> Callable[[Method], Method]:
    def wrap(original: Method) -> Method:
        async def method(*args: Any, **kwargs: Any) -> Any:
            with _Attempt(begin, args, kwargs) as attempt:
                if changed := attempt.changed():
                    try:
                        result = await original(*changed.args, **changed.kwargs)
                    except Exception as error:
                        if not attempt.raised_refusal(error):
                            raise
                    else:
                        if not _is_refusal(result):
                            return attempt.received(result)
                        attempt.refused_with(await result.aread())
                return attempt.received(await original(*args, **kwargs))

        return method

    return wrap


def _is_refusal(result: Any) -> bool:
    """Some methods return the HTTP response, whatever its status."""
    return getattr(result, "status_code", None) in REFUSING_STATUSES


class _Attempt:
    def __init__(self, begin: Begin, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._call: WatchedCall | None = None
        with _beginning:
            self._call = begin(*args, **kwargs)

    def __enter__(self) -> "_Attempt":
        exchange = self._call and self._call.exchange
        self._token = current.set(exchange)
        # So that a span which the library makes itself is in the turn's trace too.
        self._attached = context.attach(exchange.parent) if exchange and exchange.in_own_turn else None
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if self._attached:
            context.detach(self._attached)
        current.reset(self._token)
        if self._call and error:
            self._call.fail(error)

    def changed(self) -> Arguments | None:
        if self._call is None or self._call.exchange.body is None:
            return None
        with _changing:
            return self._call.with_body(self._call.exchange.body)
        self._call.exchange.give_up_change("it could not be written")
        return None

    def raised_refusal(self, error: Exception) -> bool:
        assert self._call
        return self._call.exchange.falls_back(repr(error), self._call.status_of(error))

    def refused_with(self, answer: bytes) -> None:
        assert self._call
        self._call.exchange.give_up_change(repr(answer))

    def received(self, result: Any) -> Any:
        if self._call:
            with _receiving:
                self._call.receive(result)
        return result
