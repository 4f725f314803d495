"""Why a session drifts: the differential diagnosis, and bisection of its context."""
