"""Writing a run out for use elsewhere."""
