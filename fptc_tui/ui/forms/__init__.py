"""Forms, which check their fields as the user types."""
