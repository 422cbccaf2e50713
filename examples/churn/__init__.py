"""A small project as teams have them. Run it from the folder above with `python -m churn.train`."""
