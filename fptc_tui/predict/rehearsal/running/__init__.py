"""Runs a script or a call, and finds out what went wrong on the way."""
