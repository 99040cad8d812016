"""DVHs, goals, gamma and paired statistics."""
