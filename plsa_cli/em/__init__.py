"""The EM step, its starting points and the loop around it."""
