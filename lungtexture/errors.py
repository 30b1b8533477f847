"""The exception behind every refusal of input."""


class InputError(ValueError):
    """The input can't give a right answer. The message names the cause and the cure."""
