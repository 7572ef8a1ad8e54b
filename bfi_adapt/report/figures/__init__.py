"""The figures of Wang et al. (2026), drawn from the user's runs."""
