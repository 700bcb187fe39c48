"""The commands. Each imports the library inside its body, so that help and single queries start quickly."""
