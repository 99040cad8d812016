"""Objectives, the solver and the goal-driven loop."""
