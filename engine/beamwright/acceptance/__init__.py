"""A fixed test pattern that travels like a plan, so that a site can check each link to its TPS."""
