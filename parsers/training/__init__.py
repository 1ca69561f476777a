"""Training loops and collective communication."""
