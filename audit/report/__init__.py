"""The audit report: seven sections from a session's data, as Markdown, JSON or one HTML page."""
