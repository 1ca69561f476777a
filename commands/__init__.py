"""One module a command, with its Python function and its flags. `declaration.py` says how to write one."""
