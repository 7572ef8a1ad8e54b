"""Many runs together: their ranks, what they have in common, and the paper's results."""
