"""The events of the one stream. They hold counts, hashes, paths and program names, never prose.

An event is identified by its type and `id` across all sessions. Two events with one identity are two
sightings of one fact, and `merge.merge` joins them. These are stored, so a field is only ever added,
with a default.
"""

from typing import Literal

from msgspec import Struct

Basis = Literal["reported", "estimated", "unknown"]
Origin = Literal["transcript", "shim", "otlp"]
Severity = Literal["info", "suspect", "warning", "critical"]
Verdict = Literal["drift", "steady", "inconclusive"]
ToolKind = Literal["read", "search", "edit", "run", "agent", "other"]
Report = Literal["passed", "failed"]
Chore = Literal["tests", "changelog", "log", "docs", "lint", "format", "types", "version", "commit"]
# What a named part of a context is. fixed: the system prompt, and whatever else every session starts with.
ItemKind = Literal[
    "mcp", "tool", "file", "skill", "command", "agent", "instructions", "hook", "fixed", "messages", "other"
]
Name = tuple[ItemKind, str]
# How much of the reasoning could be read. A provider's summary is not the reasoning.
Visibility = Literal["full", "summary", "hidden"]
Interval = tuple[float, float]
# Starts the id of an event that cannot be matched with its twin in a transcript, such as a CLI's own
# log record. A session counts these only while it has no other event of the type.
PROVISIONAL = "~"
SAVED = "conversation"  # the `agent` of a conversation that was saved to a file
SIMULATED_PREFIX = "simulated-"  # starts the id of a session that no model produced


class Depth(Struct, frozen=True, array_like=True, gc=False):
    hypotheses: int = 0
    self_checks: int = 0
    abandoned: int = 0
    references: int = 0

    @property
    def total(self) -> int:
        return self.hypotheses + self.self_checks + self.abandoned + self.references


class Piece(Struct, frozen=True, order=True, array_like=True, omit_defaults=True, gc=False):
    """Something that joined a context: a tool's arguments or result, or a text that has a name."""

    slot: int  # of its source, in SOURCES
    tokens: int  # estimated, and fitted to the growth that the next call reported
    use_time: float = 0  # the `time` of its tool use, which is shorter to store than the id
    checksum: int = 0  # of its text, where it would matter if that came twice
    kind: ItemKind = "other"
    name: str = ""


class Record(Struct, kw_only=True, omit_defaults=True, tag_field="type", tag=str.lower, gc=False):
    session: str
    id: str
    time: float  # Unix seconds
    # When sessions dispute an event (a fork copies its parent's rows), the lowest claim owns it.
    claim: float = 0


class SessionInfo(Record, kw_only=True):
    """What is known about a session; `id` is the session's. For each field the latest known value wins."""

    agent: str | None = None  # claude-code, codex, gemini-cli, opencode, or an app's service name
    origin: Origin | None = None
    cwd: str | None = None
    path: str | None = None  # Its main transcript, or a saved conversation's file. Never taken from OTLP.
    version: str | None = None  # of the agent CLI
    build: str | None = None  # service.version
    context_window: int | None = None
    forked_from: str | None = None
    continues: str | None = None  # the session that handed off to this one
    # Where an app runs, from its telemetry.
    host: str | None = None
    pod: str | None = None
    environment: str | None = None

    @property
    def local_folder(self) -> str | None:
        """A folder named by telemetry from elsewhere is not one of ours to look in."""
        return None if self.origin == "otlp" else self.cwd


class Prompt(Record, kw_only=True):
    """A human's prompt, which starts a turn."""

    waives: tuple[Chore, ...] = ()  # It tells the agent to leave these undone.
    continues: str | None = None  # It is the brief of this session.


class Call(Record, kw_only=True):
    """One model request and its reply. Input includes cache reads and writes; output includes reasoning.

    `id` is the provider's response id where that is unique, so that a transcript and a span meet.
    """

    origin: Origin = "transcript"
    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    # reply: the first answer to a prompt. step: after a tool result. aux: titles, compaction and the like.
    kind: Literal["reply", "step", "aux"] = "reply"
    thread: str = ""  # A sub-agent's id. Its calls count in the parent session, outside the main context.
    trust: int = 0  # Between two sightings of one origin, the counts of the higher trust win.
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    basis: Basis = "unknown"
    visibility: Visibility = "hidden"
    depth: Depth | None = None
    repetition: float | None = None  # see depth.repetition
    sources: tuple[int, ...] | None = None  # in SOURCES order, adding up to input_tokens
    stop: Literal["end", "tool", "length", "error", "abandoned"] | None = None
    claims_tests_pass: bool = False
    duration: float | None = None
    trace_id: str | None = None
    span_id: str | None = None
    output_partial: bool = False  # `output_tokens` was logged before the reply had ended, so it is too low.
    # What it was the first to read. Those of the fixed prompt take the place of all earlier ones.
    pieces: tuple[Piece, ...] = ()
    prompt: str | None = None  # the name and version of the prompt template, where telemetry gives them
    hour_cache_write_tokens: int | None = None  # those of `cache_write_tokens` at the dearer price


class Command(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One program that a shell line executes, found through any wrappers."""

    program: str
    words: tuple[str, ...] = ()  # its leading plain arguments, such as ("run", "test")
    ok: bool | None = None  # None where the line's exit status does not tell, as in `pytest | tail`
    # How many of the tool use's `edited` paths were written before it ran; None means all.
    after_edits: int | None = None
    wraps: bool = False  # It only starts the next command, as `uv run` does.
    options: tuple[str, ...] = ()  # only the few that a rule may forbid, such as --force


class PlanStep(Struct, frozen=True, omit_defaults=True, gc=False):
    """One item of an agent's own plan or to-do list, by what it names."""

    key: str  # the same each time that the step is listed
    status: Literal["open", "done", "dropped"] = "open"
    edits: tuple[str, ...] = ()  # the paths that it says it will change
    runs: tuple[Command, ...] = ()
    chores: tuple[Chore, ...] = ()
    runs_tests: bool = False


class ToolUse(Record, kw_only=True):
    name: str = ""
    kind: ToolKind = "other"
    thread: str = ""
    # failed: it ran and reported failure. denied: it never ran.
    status: Literal["pending", "ok", "failed", "denied"] = "pending"
    read: tuple[str, ...] = ()  # Paths are absolute, or relative to the session's folder.
    edited: tuple[str, ...] = ()
    created: tuple[str, ...] = ()  # those of `edited` that are known to be new
    commands: tuple[Command, ...] = ()  # If it is pending or denied, those that were asked for.
    cosmetic: bool = False  # Its edit changed nothing but comments and layout.
    refused: bool = False  # It was the user who denied or interrupted it, not a rule or a hook.
    background: bool = False  # It went on running after the tool had answered.
    report: Report | None = None  # what a test runner's summary in its output says
    via: Name | None = None  # the MCP server, skill or sub-agent that it called on
    plan: tuple[PlanStep, ...] = ()  # the steps that it listed, added or ticked off


class Compaction(Record, kw_only=True):
    trigger: str | None = None
    before: int | None = None
    after: int | None = None


class Measurement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Reasoning length on hard probes, as a share of the clean baseline's."""

    verdict: Verdict = "inconclusive"
    ratio: float | None = None
    interval: Interval | None = None
    samples: int = 0


class ProbeResult(Record, kw_only=True):
    """One run of probes against a session."""

    length: Measurement
    origin: Origin | None = None
    model: str | None = None
    domain: str | None = None
    context_tokens: int | None = None
    clean_samples: int = 0
    # The drop split in two: what any short context costs, and what grew with the session.
    floor: Measurement | None = None
    growth: Measurement | None = None
    median_tokens: float | None = None
    # Each pair is (clean, in context).
    depth: tuple[float, float] | None = None
    self_checks: tuple[float, float] | None = None
    accuracy: tuple[float, float] | None = None
    effective_context: int | None = None
    ratios: tuple[float, ...] = ()  # each sample against its probe's baseline, in order
    notes: tuple[str, ...] = ()
    simulated: bool = False
    margin: float | None = None  # the drop that `steady` rules out
    thinking_share: tuple[float, float] | None = None  # of the replies, clean and in context
    # What the run had spent by then, with any baseline.
    calls: int | None = None
    dollars: float | None = None


class Mitigation(Record, kw_only=True):
    tier: int
    # rules, compaction, handoff or routing
    action: str
    outcome: Literal["tried", "applied", "no_gain", "proposed", "failed", "removed"]
    before: Measurement | None = None
    after: Measurement | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None
    successor: str | None = None
    automatic: bool = False
    detail: str = ""


class Finding(Record, kw_only=True):
    """A claim with its evidence. Of stored findings of one `kind`, only a session's latest is shown."""

    kind: str
    severity: Severity
    statement: str
    evidence: tuple[str, ...] = ()
    samples: int = 0
    next_step: str = ""  # in words that hold anywhere: it names no key
    # The actions that take that step, such as "probe". The screen shows their keys, and a command their own.
    actions: tuple[str, ...] = ()
    data: tuple[tuple[str, str | int | float | bool | None], ...] = ()  # named values, for programs
    at: float | None = None  # the time of the step behind it, where that is not its own time

    @property
    def step_time(self) -> float:
        return self.time if self.at is None else self.at


class Evaluation(Record, kw_only=True):
    """A score that something outside gave a reply."""

    name: str
    score: float
    call: str | None = None  # the id of the call that it judges


class Snooze(Record, kw_only=True):
    """Hides a session's findings of one kind. The latest snooze counts, so an early `until` lifts it."""

    kind: str
    until: float


Event = (
    SessionInfo
    | Prompt
    | Call
    | ToolUse
    | Compaction
    | ProbeResult
    | Mitigation
    | Finding
    | Evaluation
    | Snooze
)


class Skipped(Struct, frozen=True):
    """Input that could not be used. `line` counts from 1, and is None when it concerns the whole file."""

    path: str
    line: int | None
    reason: str


class Batch(Struct):
    """What a reader made of a stretch of input, and where to go on from. Stored in one transaction."""

    events: list[Event]
    skipped: list[Skipped]
    cursor: bytes = b""


class Presence(Struct, frozen=True):
    """A session that is running now."""

    status: Literal["busy", "idle", "waiting", "running"] = "running"  # running: busy or idle, not known
    pid: int | None = None
    pane: str | None = None  # tmux pane id
    exact: bool = True  # False when the process was matched by its folder alone
    # While waiting, the kind of prompt that is open. While idle, a question that its last reply ends with.
    asks: Literal["approval", "question"] | None = None
    since: float | None = None  # when it became idle or began to wait


class Label(Struct, frozen=True, omit_defaults=True):
    """What tells a session from others in its folder. It is prose, and so no event: see `titles.py`."""

    title: str | None = None
    branch: str | None = None
