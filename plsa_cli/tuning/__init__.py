"""`--auto`: one search for settings on held-out data, and its recipes for text, logs and ratings."""
