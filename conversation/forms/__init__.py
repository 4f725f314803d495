"""Each provider's request format, read into parts and written back."""
