"""The files of a model folder: reading them, and writing them so that a crash leaves none half done."""
