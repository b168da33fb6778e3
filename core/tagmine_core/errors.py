"""The one error that the mathematics raises on purpose."""


class UnsuitableDataError(ValueError):
    """The data cannot support the method. The message is a sentence for the user."""
