"""A corpus as sparse counts with names, and the one builder that makes it from any input."""
