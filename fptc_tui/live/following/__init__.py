"""Turns the libraries' calls into the steps of a running job."""
