"""One divergence in a closed box, whose symmetric form keeps faint tails and slow rates right."""
