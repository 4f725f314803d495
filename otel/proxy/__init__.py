"""A relay for model calls, which gives an agent in any language what the shim gives a Python app."""
