"""The ways in which a fit can meet a deadline, each with its time and its expected score."""
