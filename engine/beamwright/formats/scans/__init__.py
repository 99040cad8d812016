"""Water-tank measurements, from scanner files and tables."""
