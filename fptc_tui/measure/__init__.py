"""The machine: its identity, its limits, and timed fits."""
