"""Bytes to measurements and job context. Nothing here prints or uses the network."""
