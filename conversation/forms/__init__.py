"""Each provider's format, in a folder of its own.

`form.py` reads and writes its requests, `reply.py` reads its replies, `stream.py` puts a streamed one
together, and `asking.py` finishes a question of ours. Several share the modules beside the folders.
"""
