"""The panels of the session screen, each a function from a Detail and a size to text."""
