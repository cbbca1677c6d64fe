"""The one exception for mistakes that a user can put right."""


class InputError(ValueError):
    """A wrong setting, file, folder or text. The message is one line that names the cause."""
