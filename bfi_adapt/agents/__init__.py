"""How a persona is played."""
