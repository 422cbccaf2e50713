"""Fits and scripts while they run: where they are, and how long they have left."""
