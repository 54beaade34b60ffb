"""The parts of `bundle`."""
