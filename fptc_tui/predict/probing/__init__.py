"""Trial fits: their samples, their budget, their clock, and the process that runs them."""
