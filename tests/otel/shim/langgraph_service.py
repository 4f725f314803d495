"""A LangGraph support chat for gunicorn. Its workers share one SQLite checkpointer, and name no session."""

import json
import os
import sqlite3

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain.chat_models import init_chat_model
from langgraph.checkpoint.sqlite import SqliteSaver

from driftscope import otel

otel.instrument(attach=True)
MODELS = {
    "bedrock": "bedrock_converse:us.anthropic.claude-sonnet-4-6",
    "litellm": "litellm:anthropic/claude-sonnet-4-6",
}


def agent_on(name):
    model = init_chat_model(name)
    researcher = create_agent(model, system_prompt="You research.")

    def research(question: str) -> str:
        """Has a researcher look into a question."""
        return researcher.invoke({"messages": question})["messages"][-1].text

    summaries = SummarizationMiddleware(model, trigger=("messages", 13), keep=("messages", 1))
    saver = SqliteSaver(sqlite3.connect("checkpoints.db", timeout=60, check_same_thread=False))
    return create_agent(
        model, [research], system_prompt="You support.", middleware=[summaries], checkpointer=saver
    )


AGENTS = {provider: agent_on(name) for provider, name in MODELS.items()}


def application(environ, start_response):
    provider, thread, text = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
    if text:
        AGENTS[provider].invoke({"messages": text}, {"configurable": {"thread_id": thread}})
    otel.flush()
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]
