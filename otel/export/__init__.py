"""Sessions from the store or from files, sent to any OTLP backend."""
