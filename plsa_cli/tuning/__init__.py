"""`--auto`: one search for settings on held-out data, with recipes for text, logs and ratings.

`search` is the search, and `ensemble` turns what it chooses into fits. The recipes start in `text`, `log`
and `ratings`.
"""
