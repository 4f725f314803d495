"""Textual screens and widgets. They read snapshots and send intents, and compute nothing."""
