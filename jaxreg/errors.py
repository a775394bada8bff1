"""The errors that bad input raises. Each message says what was found and what to do."""


class JaxregError(Exception):
    """A problem that the user can fix; the command line prints it without a traceback."""


class DataError(JaxregError, ValueError):
    """The data cannot be read, or cannot be used as asked."""


class OptionError(JaxregError, ValueError):
    """An option or a study file asks for something unknown or impossible."""


class LimitError(JaxregError):
    """The job is past a stated limit, or would not fit in memory."""


class DeviceError(JaxregError):
    """The requested device or process is not available."""


class ResultsError(JaxregError):
    """A results folder cannot be read or written safely."""
