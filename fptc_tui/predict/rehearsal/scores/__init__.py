"""Comparisons of scores, which a rehearsal cannot trust once a model in it is not the real one."""
