"""The demo: bundled sessions played through the same store, analysis and actions as real ones."""
