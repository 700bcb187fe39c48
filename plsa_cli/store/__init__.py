"""What lives in the model folder, and how it gets there whole."""
