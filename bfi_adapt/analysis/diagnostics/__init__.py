"""The four diagnostics of Wang et al. (2026), sections 4.2 to 4.5."""
