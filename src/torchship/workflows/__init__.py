"""Whole jobs: plan, apply, then check the result."""
