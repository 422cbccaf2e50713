"""The ways to find the Work of a fit: a probe, its shape, its history, or the paper's formula."""
