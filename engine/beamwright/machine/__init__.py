"""The linac, its MLC and its beam models."""
