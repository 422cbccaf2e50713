"""Fits drawn at random, on data that no constant and no prior has seen."""
