"""Questions to a stored model. Importing these loads numpy and nothing heavier."""
