"""The time left of a job, from its steps so far and from what was expected. It has no clock."""
