"""The material of JPAF: its prompts, and the questions of its two experiments."""
