"""The study as validated, frozen data: personas, events, inventory and prompts."""
