"""What the source says of the loops in the user's code."""
