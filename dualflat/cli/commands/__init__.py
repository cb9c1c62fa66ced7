"""One module for each command, or for a few small ones that belong together."""
