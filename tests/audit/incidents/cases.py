from driftscope.core.records import Measurement, Mitigation, ProbeResult, Prompt, SessionInfo
from tests.otel.wire import T0


def measured(ratio, verdict="drift", width=0.08):
    return Measurement(verdict=verdict, ratio=ratio, interval=(ratio - width, ratio + width), samples=12)


def probe(session, time, ratio=0.55, verdict="drift", width=0.08, **more):
    length = measured(ratio, verdict, width)
    return ProbeResult(
        session=session, id=f"{session}/p{time}", time=time, length=length, domain="math", **more
    )


def info(session, time=T0, agent="helpdesk", build=None):
    return SessionInfo(session=session, id=session, time=time, agent=agent, build=build, origin="otlp")


def turns(session, *times):
    return [Prompt(session=session, id=f"{session}/u{time}", time=time) for time in times]


def treated(session, time, tier, outcome="applied", **more):
    action = {2: "compaction", 3: "handoff"}[tier]
    return Mitigation(
        session=session, id=f"{session}/m{time}", time=time, tier=tier, action=action, outcome=outcome, **more
    )
