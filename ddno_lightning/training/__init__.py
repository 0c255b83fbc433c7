"""Training our own small denoisers."""
