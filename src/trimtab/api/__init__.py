"""Loads inputs and runs a command. The command line is a thin layer over this."""
