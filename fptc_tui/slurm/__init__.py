"""Slurm: its partitions, its queue, and our jobs in it."""
