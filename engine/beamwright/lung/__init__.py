"""The lung IMRT planner."""
