"""The engine: sources in; store, schedule, alerts and export out. Runs with or without a screen."""
