"""Searches that prove their result."""
