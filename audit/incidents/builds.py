"""Whether a build's sessions reason less, on probes, than those of the build before it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, median, variance
from typing import NamedTuple

from ...core.session import Session
from ...core.text import digest, plural, short_count
from ..trends.judging import critical_t
from .episodes import project_of
from .record import Incident, IncidentSettings

# A few sessions can agree by chance, more closely than probes can measure.
_LEAST_VARIANCE = 0.05**2


class ProbedSession(NamedTuple):
    """One session's probes. The session is the unit: its samples share a context and a baseline."""

    session: str
    project: str | None
    agent: str
    domain: str | None
    build: str
    started: float
    time: float
    log_ratio: float
    samples: int
    context_tokens: int | None


def reading_of(session: Session) -> ProbedSession | None:
    info = session.info
    results = [r for r in session.probe_results if r.length.ratio is not None and r.length.samples]
    build = info.build or info.version
    if not (results and build and info.agent) or any(result.simulated for result in results):
        return None
    last = results[-1]
    results = [result for result in results if result.domain == last.domain]
    samples = [result.length.samples for result in results]
    log_ratio = fmean([math.log(max(result.length.ratio or 0, 0.05)) for result in results], samples)
    identity = session.id, project_of(session), info.agent, last.domain, build
    return ProbedSession(*identity, session.started, last.time, log_ratio, max(samples), last.context_tokens)


def regressions(readings: Iterable[ProbedSession], policy: IncidentSettings) -> Iterator[Incident]:
    """For each agent and domain, its newest build against the one before."""
    groups: defaultdict[tuple[str, str | None], dict[str, list[ProbedSession]]] = defaultdict(dict)
    for reading in sorted(readings, key=lambda reading: (reading.started, reading.session)):
        groups[reading.agent, reading.domain].setdefault(reading.build, []).append(reading)
    for builds in groups.values():
        *earlier, newest = builds.values()
        before = next((b for b in reversed(earlier) if len(b) >= policy.rollback_sessions), None)
        if before and len(newest) >= policy.rollback_sessions:
            ratio, low, high = compare([r.log_ratio for r in before], [r.log_ratio for r in newest])
            if high < 1 - policy.rollback_margin:
                yield _rollback(before, newest, (ratio, low, high))


def compare(before: Sequence[float], after: Sequence[float]) -> tuple[float, float, float]:
    """The ratio of geometric means, with Welch's 95% interval."""
    errors = [(max(variance(logs), _LEAST_VARIANCE) / len(logs), len(logs) - 1) for logs in (before, after)]
    squared = sum(error for error, _ in errors)
    freedom = squared**2 / sum(error**2 / degrees for error, degrees in errors)
    margin = critical_t(0.05, freedom) * math.sqrt(squared)
    shift = fmean(after) - fmean(before)
    return math.exp(shift), math.exp(shift - margin), math.exp(shift + margin)


def _rollback(
    before: list[ProbedSession], after: list[ProbedSession], found: tuple[float, float, float]
) -> Incident:
    old, new = before[0].build, after[0].build
    latest = max(after, key=lambda reading: reading.time)
    return Incident(
        id=f"inc-{digest(latest.agent, str(latest.domain), old, new, length=8)}",
        kind="rollback",
        opened=latest.time,
        since=min(reading.time for reading in after),
        title=f"Build {new} of {latest.agent} reasons {1 - found[0]:.0%} less in context than build {old}",
        project=latest.project,
        agent=latest.agent,
        build=new,
        session=latest.session,
        related=(old, new),
        evidence=(
            "Ratio of the builds {:.2f} ({:.2f} to {:.2f}), on ".format(*found)
            + f"{latest.domain or 'hard'} probes",
            _describe(before),
            _describe(after),
            "Observed in use, not in a trial: the builds' sessions may differ in other ways.",
        ),
        samples=sum(reading.samples for reading in (*before, *after)),
        next_step=f"Roll back to {old}, then compare the two with `driftscope gate`.",
    )


def _describe(readings: list[ProbedSession]) -> str:
    ratio = math.exp(fmean(reading.log_ratio for reading in readings))
    sizes = [reading.context_tokens for reading in readings if reading.context_tokens]
    return (
        f"Build {readings[0].build}: {ratio:.2f} of its clean baseline, "
        f"{plural(len(readings), 'session')}, median context {short_count(median(sizes) if sizes else None)}"
    )
