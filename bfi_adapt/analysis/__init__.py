"""Statistics, as pure functions of ratings."""
