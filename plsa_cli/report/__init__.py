"""Self-contained HTML pages: one for a model, and one for a sweep."""
