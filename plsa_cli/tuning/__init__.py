"""`--auto`: one search for settings on held-out data, with recipes for text, logs and ratings."""
