"""A JPAF personality as a model plays it."""
