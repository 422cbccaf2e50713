"""The process of `watch`."""
