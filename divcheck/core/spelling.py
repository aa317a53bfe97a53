"""Name an argument in a message as its user would write it: in Python, or on the command line."""

from contextvars import ContextVar

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)


def option(name: str, value: object = None) -> str:
    """The argument `name`, with a `value` to give it if there is one.

    >>> option("skip_rows", 3), option("header", False), option("sep")
    ('skip_rows=3', 'header=False', 'sep=')
    """
    if not on_command_line.get():
        return f"{name}={'' if value is None else repr(value)}"
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    if isinstance(value, list):
        value = ",".join(map(str, value)) or "none"
    text = "space" if value == " " else str(value)
    plain = all(char.isalnum() or char in ",.-+_/" for char in text)
    return f"--{flag} {text}" if plain else f'--{flag} "{text}"'
