"""Makes the virtual environments that re-runs use, from wheels alone."""
