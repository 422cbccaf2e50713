"""Pipelines and searches as they are written, which is all that a shape alone can price."""
