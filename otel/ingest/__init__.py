"""From OTLP, in any of the dialects of GenAI telemetry, to core events."""
