"""Measures one replicate. It runs by path, needs only torch and Python 3.8, and never imports logscan."""
