"""Saved requests, and a way to put questions about them to the strict scripted provider."""

from contextlib import closing

from driftscope.conversation.model import Conversation
from driftscope.core.subject import WHOLE, Question
from driftscope.probes.endpoint import open_subject
from tests.rig.model import Reply, ScriptedModel

CLAUDE = "claude-opus-5-6"
GPT = "gpt-6-sol"
SYSTEM = "Be careful. " * 500
THOUGHT = 3000


def user(content):
    return {"role": "user", "content": content}


def said(content):
    return {"role": "assistant", "content": content}


TALK = [
    user("Read this: " + "first " * 1500),
    said("Read."),
    user("And this: " + "second " * 1500),
    said("Read too."),
]


def provider_of(**options):
    return ScriptedModel(lambda _: Reply("42", reasoning_tokens=THOUGHT), strict=True, **options)


def subject_of(model, body, provider, name=None):
    return closing(open_subject(Conversation.of(body), model.url, name, provider))


def ask(model, body, provider, name=None, view=WHOLE):
    """The reply to one question, and its request as the provider read it."""
    with subject_of(model, body, provider, name) as subject:
        return subject.ask(Question(text="Probe?", view=view)), model.requests[-1]
