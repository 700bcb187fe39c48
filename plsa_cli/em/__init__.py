"""Fitting by EM: the update rule, the two models, starting points, and the loop."""
