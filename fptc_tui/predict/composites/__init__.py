"""Pipelines and searches, whose Work is a tree of their parts'."""
