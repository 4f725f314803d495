"""Probe sets, the statistics of drift, and the runner that asks a Subject."""
