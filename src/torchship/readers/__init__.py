"""Bytes in, frozen dataclasses out. No reader runs anything from its input."""
