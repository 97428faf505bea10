"""The command line: reads arguments, calls the API and shows the result."""
