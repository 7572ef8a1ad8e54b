"""The results of JPAF experiments, as tables and plots."""
