"""The functions that the package exports, one for each command."""
