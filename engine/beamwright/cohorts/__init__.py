"""Learning from archives, and validation studies."""
