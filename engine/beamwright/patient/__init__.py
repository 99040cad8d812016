"""Grids, CT, structures, name matching and derived structures."""
