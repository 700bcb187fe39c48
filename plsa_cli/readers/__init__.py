"""One module for each input format. Readers only parse."""
