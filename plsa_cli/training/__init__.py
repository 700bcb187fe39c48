"""A training run: checkpoints, snapshots, signals and the commit."""
