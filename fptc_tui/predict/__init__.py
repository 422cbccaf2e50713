"""How long a fit will take, before it runs."""
