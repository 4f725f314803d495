"""A small agent on each real SDK, which keeps its history the way that SDK's users do."""

import anthropic
import boto3
import openai
from botocore.config import Config
from google import genai

from tests.rig.bedrock import CREDENTIALS

SYSTEM = "Be careful."
TOOL = {"name": "bash", "description": "Runs a command."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


class App:
    has_async = True

    def __init__(self, model):
        self.history, self.tool_output = [], "ok"
        self.connect(model)

    def say(self, text):
        self.history.append(self.user(text))
        while self.step():
            pass

    def user(self, text):
        return {"role": "user", "content": text}


class Chat(App):
    def connect(self, model):
        options = {"base_url": model.openai_url, "api_key": "dummy", "max_retries": 0}
        self.client, self.aclient = openai.OpenAI(**options), openai.AsyncOpenAI(**options)

    def request(self, **more):
        tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA, "strict": True}}]
        messages = [{"role": "system", "content": SYSTEM}, *self.history]
        counted = {"stream_options": {"include_usage": True}} if more.pop("counted", False) else {}
        return (
            {"model": "m", "messages": messages, "tools": tools, "reasoning_effort": "high"} | counted | more
        )

    def step(self):
        message = self.client.chat.completions.create(**self.request()).choices[0].message
        self.history.append(message)
        for call in message.tool_calls or ():
            self.history.append({"role": "tool", "tool_call_id": call.id, "content": self.tool_output})
        return bool(message.tool_calls)

    def stream(self):
        return self.client.chat.completions.create(**self.request(stream=True, counted=True))

    async def astream(self):
        return await self.aclient.chat.completions.create(**self.request(stream=True, counted=True))

    def piece(self, chunk):
        return "".join(choice.delta.content or "" for choice in chunk.choices)

    def text(self, reply):
        return reply.choices[0].message.content

    def resource(self, client):
        return client.chat.completions

    def helper(self):
        with self.client.chat.completions.stream(**self.request(counted=True)) as stream:
            return self.text(stream.get_final_completion())

    async def ahelper(self):
        async with self.aclient.chat.completions.stream(**self.request(counted=True)) as stream:
            return self.text(await stream.get_final_completion())


class Responses(Chat):
    def request(self, counted=False, **more):
        tools = [TOOL | {"type": "function", "parameters": SCHEMA}]
        fixed = {"model": "m", "instructions": SYSTEM, "tools": tools, "reasoning": {"effort": "high"}}
        return fixed | {"input": self.history, "include": ["reasoning.encrypted_content"]} | more

    def step(self):
        output = self.client.responses.create(**self.request()).output
        calls = [item for item in output if item.type == "function_call"]
        self.history += output + [self.result(call) for call in calls]
        return bool(calls)

    def result(self, call):
        return {"type": "function_call_output", "call_id": call.call_id, "output": self.tool_output}

    def stream(self):
        return self.client.responses.create(**self.request(stream=True))

    async def astream(self):
        return await self.aclient.responses.create(**self.request(stream=True))

    def piece(self, event):
        return event.delta if event.type == "response.output_text.delta" else ""

    def text(self, reply):
        return reply.output_text

    def resource(self, client):
        return client.responses

    def helper(self):
        with self.client.responses.stream(**self.request()) as stream:
            return stream.get_final_response().output_text

    async def ahelper(self):
        async with self.aclient.responses.stream(**self.request()) as stream:
            return (await stream.get_final_response()).output_text


class Anthropic(App):
    def connect(self, model):
        options = {"base_url": model.url, "api_key": "dummy", "max_retries": 0}
        self.client, self.aclient = anthropic.Anthropic(**options), anthropic.AsyncAnthropic(**options)

    def request(self, **more):
        fixed = {"model": "m", "max_tokens": 4000, "system": SYSTEM, "output_config": {"effort": "high"}}
        return fixed | {"messages": self.history, "tools": [TOOL | {"input_schema": SCHEMA}]} | more

    def step(self):
        content = self.client.messages.create(**self.request()).content
        self.history.append({"role": "assistant", "content": content})
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": self.tool_output}
            for block in content
            if block.type == "tool_use"
        ]
        self.history += [{"role": "user", "content": results}] if results else []
        return bool(results)

    def stream(self):
        return self.client.messages.create(**self.request(stream=True))

    async def astream(self):
        return await self.aclient.messages.create(**self.request(stream=True))

    def piece(self, event):
        return getattr(getattr(event, "delta", None), "text", "")

    def text(self, reply):
        return reply.content[-1].text

    def resource(self, client):
        return client.messages

    def helper(self):
        with self.client.messages.stream(**self.request()) as stream:
            return "".join(stream.text_stream)

    async def ahelper(self):
        async with self.aclient.beta.messages.stream(**self.request()) as stream:
            return await stream.get_final_text()


class Gemini(App):
    def connect(self, model):
        options = {"base_url": model.url, "retry_options": {"attempts": 1, "http_status_codes": [599]}}
        self.client = genai.Client(api_key="dummy", http_options=options)
        self.aclient = self.client.aio

    def user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def request(self):
        config = {
            "system_instruction": SYSTEM,
            "tools": [{"function_declarations": [TOOL | {"parameters": SCHEMA}]}],
            "thinking_config": {"include_thoughts": True, "thinking_level": "high"},
        }
        return {"model": "m", "contents": self.history, "config": config}

    def step(self):
        reply = self.client.models.generate_content(**self.request())
        self.history.append(reply.candidates[0].content)
        results = [
            {"function_response": {"name": call.name, "response": {"output": self.tool_output}}}
            for call in reply.function_calls or ()
        ]
        self.history += [{"role": "user", "parts": results}] if results else []
        return bool(results)

    def stream(self):
        return self.client.models.generate_content_stream(**self.request())

    async def astream(self):
        return await self.aclient.models.generate_content_stream(**self.request())

    def piece(self, chunk):
        return chunk.text or ""

    def text(self, reply):
        return reply.text

    def helper(self):
        return self.client.chats.create(model="m", config=self.request()["config"]).send_message("Hi").text

    async def ahelper(self):
        chat = self.aclient.chats.create(model="m", config=self.request()["config"])
        return "".join([self.piece(chunk) async for chunk in await chat.send_message_stream("Hi")])


class Interactions(Gemini):
    def user(self, text):
        return {"type": "user_input", "content": [{"type": "text", "text": text}]}

    def request(self, **more):
        fixed = {"model": "m", "system_instruction": SYSTEM, "generation_config": {"thinking_level": "high"}}
        return (
            fixed
            | {"input": self.history, "tools": [TOOL | {"type": "function", "parameters": SCHEMA}]}
            | more
        )

    def step(self):
        steps = self.client.interactions.create(**self.request()).steps
        calls = [step for step in steps if step.type == "function_call"]
        self.history += [step.model_dump() for step in steps] + [self.result(call) for call in calls]
        return bool(calls)

    def result(self, call):
        return {"type": "function_result", "call_id": call.id, "name": call.name, "result": self.tool_output}

    def stream(self):
        return self.client.interactions.create(**self.request(stream=True))

    async def astream(self):
        return await self.aclient.interactions.create(**self.request(stream=True))

    def piece(self, event):
        return getattr(getattr(event, "delta", None), "text", "")

    def text(self, reply):
        return reply.output_text

    def resource(self, client):
        return client.interactions

    def helper(self):
        return self.client.interactions.create(**self.request(input="Hi")).output_text

    async def ahelper(self):
        raw = await self.aclient.interactions.with_raw_response.create(**self.request())
        return (await raw.parse()).output_text


class Bedrock(App):
    has_async = False  # aiobotocore, which has, is among the frameworks.
    aws = boto3.Session(*list(CREDENTIALS.values())[:2], region_name="us-east-1")

    def connect(self, model):
        once = Config(retries={"total_max_attempts": 1})
        self.client = self.aws.client("bedrock-runtime", endpoint_url=model.url, config=once)

    def user(self, text):
        return {"role": "user", "content": [{"text": text}]}

    def request(self):
        return {
            "modelId": "m",
            "messages": self.history,
            "system": [{"text": SYSTEM}],
            "toolConfig": {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]},
            "outputConfig": {"effort": "high"},
            "additionalModelResponseFieldPaths": ["/usage/output_tokens_details"],
        }

    def step(self):
        message = self.client.converse(**self.request())["output"]["message"]
        results = [
            {
                "toolResult": {
                    "toolUseId": block["toolUse"]["toolUseId"],
                    "content": [{"text": self.tool_output}],
                }
            }
            for block in message["content"]
            if "toolUse" in block
        ]
        self.history += [message, {"role": "user", "content": results}] if results else [message]
        return bool(results)

    def stream(self):
        return self.client.converse_stream(**self.request())["stream"]

    def piece(self, event):
        return event.get("contentBlockDelta", {}).get("delta", {}).get("text", "")

    def text(self, reply):
        return reply["output"]["message"]["content"][-1]["text"]


APPS = {"chat": Chat, "responses": Responses, "anthropic": Anthropic, "gemini": Gemini}
APPS |= {"interactions": Interactions, "converse": Bedrock}


def ways_of_apps(*ways):
    return [
        (name, way) for name, kind in APPS.items() for way in ways if kind.has_async or "async" not in way
    ]


def create(app, client):
    if isinstance(app, Bedrock):
        return client.converse(**app.request())
    if type(app) is Gemini:
        return client.models.generate_content(**app.request())
    return app.resource(client).create(**app.request())
