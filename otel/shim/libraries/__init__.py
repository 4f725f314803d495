"""The patches by which the shim sees each library's model calls."""
