"""The kernels' sources. Only the compiler imports these; everything else goes through `native/calls/`."""
