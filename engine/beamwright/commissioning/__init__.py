"""Fitting beam models to measurements."""
