// An agent on the Vercel AI SDK. Each line that you type is a prompt. It knows nothing of driftscope:
//
//   driftscope run --proxy --attach -- node agent.ts
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { type ModelMessage, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const name = process.env.MODEL ?? "claude-sonnet-4-6";
const model = name.startsWith("claude") ? anthropic(name) : openai(name);
const tools = {
  read_file: tool({
    description: "Reads a text file.",
    inputSchema: z.object({ path: z.string() }),
    execute: ({ path }) => readFile(path, "utf8"),
  }),
};
const messages: ModelMessage[] = [];

for await (const prompt of createInterface({ input: process.stdin })) {
  messages.push({ role: "user", content: prompt });
  const turn = streamText({
    model,
    messages,
    tools,
    reasoning: "high",
    stopWhen: stepCountIs(10),
    providerOptions: { openai: { store: false } },
  });
  console.log(await turn.text);
  messages.push(...(await turn.responseMessages));
}
