"""Hooks into the training libraries, and tells a listener of their calls."""
