"""What a behaviour tells the scripted model to say, and the record of what it then said."""

from dataclasses import dataclass, field

from tests.rig.incoming import Request


@dataclass
class ToolCall:
    name: str
    arguments: dict | str  # A string makes a custom tool call of the Responses API.
    namespace: str | None = None


@dataclass
class Reply:
    text: str = "Done."
    reasoning: str = ""
    reasoning_tokens: int | None = None  # by default, the size of `reasoning`
    tool_calls: list = field(default_factory=list)
    finish: str | None = None  # end, tool, length, refusal or the API's own word; by default, what fits
    counted: bool = True  # False leaves the reasoning count out of the usage
    model: str | None = None
    id: str | None = None  # Repeat one to play a caching proxy.
    delay: float = 0
    status: int = 200  # Any other sends `text` as the API's error, with `error_code`.
    error_code: str | None = None
    headers: dict = field(default_factory=dict)
    break_after: int | None = None  # Cuts the connection after this many stream events, or mid-body.


@dataclass
class Entry:
    """The true counts of one answered call. Input includes the cache; output includes reasoning."""

    request: Request = field(repr=False)
    key: str
    id: str
    model: str
    finish: str
    counted: bool
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int


def in_turn(*replies, then="Done."):
    """Gives these replies one after another, and from then on `then`, a reply or a behaviour."""
    waiting = iter(replies)

    def behave(request):
        reply = next(waiting, then)
        return reply(request) if callable(reply) else reply

    return behave
