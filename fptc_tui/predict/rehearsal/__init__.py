"""Runs training code with its fits replaced by cheap stand-ins, and prices the fits that it asked for."""
