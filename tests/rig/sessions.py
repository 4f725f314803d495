"""From a rig's agent to what driftscope makes of it."""

from driftscope.agents import catalog, subjects
from driftscope.core.session import fold


def sessions_on_disk():
    batches = (batch for found in catalog.discover() for batch in catalog.read(found, final=True))
    return fold(event for batch in batches for event in batch.events)


def subject_of(agent, session_id=None):
    info = sessions_on_disk()[session_id or agent.session_id].info
    return subjects.open_subject(info, catalog.running([info]).get(info.session))
