"""What the action keys do. Each module has `prepare(target) -> Plan`, and is imported when pressed."""
