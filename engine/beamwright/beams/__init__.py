"""Beam geometry, the beam's-eye view and ray tracing."""
