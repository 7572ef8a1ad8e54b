"""The conversations of the benchmark, and how their replies are read."""
