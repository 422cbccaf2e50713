"""Calibration and evaluation as lists of jobs, and the runner that works through them."""
