"""Rewrites what older releases stored, so that no other code knows an old format."""
