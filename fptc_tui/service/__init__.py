"""Typed requests and their results. The command line, the app and Python all get their answers here."""
