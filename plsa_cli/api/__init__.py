"""The library's public interface, which `plsa_cli` exports. The commands are its clients."""
