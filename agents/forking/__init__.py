"""What forking and controlling a session has in common across the agent CLIs."""
