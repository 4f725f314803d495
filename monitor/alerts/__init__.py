"""Alerts: from findings and incidents, through routes, to people."""
