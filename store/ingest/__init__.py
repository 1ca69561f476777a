"""The one pipeline behind fetch, import and rebuild, and its summary."""
