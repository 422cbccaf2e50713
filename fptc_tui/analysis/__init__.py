"""Pure functions from timings and shapes to figures."""
