"""`--auto`: one search for settings on held-out data, with recipes for text, logs and ratings.

`search` is the search, and `ensemble` turns what it chooses into fits. The recipes start in `text`, `log`
and `ratings`.

An ensemble is several topic models whose answers are averaged. Each is a member, and the main member is the
one whose topics people read.
"""
