"""A loop that trains runs a sample of its turns, and the rest are counted."""
