"""Follows the loops of a real run by reading its frames. The code itself is never changed."""
