"""Ways to reach a language model, behind one interface."""
