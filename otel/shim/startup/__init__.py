"""Holds nothing but `sitecustomize`, since `driftscope run` puts this folder on PYTHONPATH."""
