"""What each part of a Treatment does to a request."""
