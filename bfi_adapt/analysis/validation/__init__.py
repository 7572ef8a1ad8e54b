"""The validation suite of Wang et al. (2026), Appendix G."""
