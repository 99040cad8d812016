"""The fast operator and the accurate engine."""
