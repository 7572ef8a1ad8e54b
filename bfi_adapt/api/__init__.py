"""The functions behind the public names and the commands."""
