"""Dumps, and finding the node that is at fault."""
