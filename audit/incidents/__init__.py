"""Incidents: unmitigated drift, its recurrence, and builds that regress."""
