"""Fluence to leaves, and leaves to fluence."""
