"""What the kernels share: compiling, vectors, row layouts, scaling and products."""
