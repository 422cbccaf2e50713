"""From a trace to Work: probing its leaves, and adding them up."""
