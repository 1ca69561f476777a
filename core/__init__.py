"""What every layer uses: the nouns, units, times, errors and logscan.toml."""
