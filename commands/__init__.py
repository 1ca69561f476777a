"""The command line: each command reads its arguments, calls the API and renders."""
