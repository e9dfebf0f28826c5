class Error(Exception):
    """What this package raises. The model stays usable.

    `field` is the part of the input that is at fault, such as "messages[1].role", or empty if no one part is.
    """

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class InvalidArgumentError(Error, ValueError):
    """An option or input that cannot be honoured."""


class BadFileError(Error):
    """A container or an image that is malformed, truncated or damaged."""


class FileError(Error, OSError):
    """A file that is missing, or a failed read or write."""


class UnsupportedError(Error):
    """A model, format or feature that this release or machine lacks."""


class OutOfMemoryError(Error, MemoryError):
    """A budget below the model's floor, or a failed allocation."""


class ContextFullError(Error):
    """A prompt that leaves no room for a reply."""


class StoreError(Error):
    """A model that cannot be found by its name, downloaded or removed."""


def refusal(field: str, fault: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{field} {fault}", field)
