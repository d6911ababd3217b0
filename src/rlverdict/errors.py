"""The errors that rlverdict raises on purpose."""


class RLVerdictError(Exception):
    """A failure whose message is written for the user: it names the cause and the way out."""


class InputError(RLVerdictError, ValueError):
    """A file, row, argument or setting that cannot be used as given."""
