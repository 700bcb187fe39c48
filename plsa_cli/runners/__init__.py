"""Places other than this process where the shards of a step can run."""
