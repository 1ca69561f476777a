"""What `watch` reports: finds it, matches it to what was reported before, and follows it up. No I/O."""
