"""The ratings table: one row per sheet."""
