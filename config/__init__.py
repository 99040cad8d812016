"""The shipped protocols, machines and models, as package data."""
