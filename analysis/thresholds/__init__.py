"""Where to put a fixed gate: `threshold`."""
