"""Runs of the two experiments of the JPAF paper."""
