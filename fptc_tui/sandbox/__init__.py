"""Runs the user's code so that it changes nothing outside itself, and says what it was denied.

A supervisor process (`supervisor`) sets the sandbox up and starts a worker in it. The worker's own side is
`inside`. docs/sandbox.md describes the layers.
"""
