"""Series to typed results. Nothing here does I/O."""
