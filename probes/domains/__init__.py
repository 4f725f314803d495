"""Seeded generators of probes, one module for each domain."""
