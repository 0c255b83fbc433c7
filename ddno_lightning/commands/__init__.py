"""One module for each command of `ddno`."""
