"""Failures that a user can act on. The command line prints their message and exits with status 2."""


class TrimtabError(Exception):
    """Its message names the cause and holds no credential or unlisted field."""


class InputError(TrimtabError):
    """A file or an option is wrong."""


class NoKubeconfigError(InputError):
    """No cluster is named, and none is set up."""


class SourceError(TrimtabError):
    """A server is out of reach, refuses us, or cannot give a whole answer."""
