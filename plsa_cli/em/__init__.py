"""Fitting by EM: an engine for each model, its starting points, the loop, and where a step runs."""
