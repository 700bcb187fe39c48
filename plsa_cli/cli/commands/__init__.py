"""One module for each command. Each imports the library inside its body, so that help is quick."""
