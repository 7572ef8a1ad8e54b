"""The `jpaf` commands."""
