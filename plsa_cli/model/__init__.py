"""A trained model and an unfinished run, as plain typed data. `store.schema` says how they are stored."""
