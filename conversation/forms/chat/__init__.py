"""OpenAI Chat Completions, and the servers that copy it."""
