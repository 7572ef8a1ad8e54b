"""Carries out a run, and keeps it on disk so that it can be continued."""
