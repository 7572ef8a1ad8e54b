"""The two experiments of the JPAF paper, as conversations."""
