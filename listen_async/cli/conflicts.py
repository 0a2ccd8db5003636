"""Refuses two different values for a flag that takes one."""

import click


def refuse_conflicts(command: click.Command, words: list[str]) -> None:
    """Click keeps the last of several values for a flag that takes one, without a word."""
    while isinstance(command, click.Group):
        name = next((word for word in words if word in command.commands), None)
        if name is None:
            return
        command, words = command.commands[name], words[words.index(name) + 1 :]
    names = [word.partition("=")[0].replace("--no-", "--") for word in words if word[:1] == "-"]
    if len(set(names)) == len(names):
        return  # no flag is repeated, so the second parse below is not needed
    options = [option for option in command.params if isinstance(option, click.Option)]
    collecting = [
        click.Option(
            ["/".join([*option.opts[:1], *option.secondary_opts]), *option.opts[1:], f"_{place}"],
            is_flag=option.is_flag or None,
            multiple=True,
            default=(),
        )
        for place, option in enumerate(options)
    ]
    lenient = {"ignore_unknown_options": True, "allow_extra_args": True}
    copy = click.Command(None, lenient, params=[*collecting])
    found = copy.make_context(None, [*words], resilient_parsing=True).params
    for place, option in enumerate(options):
        if not option.multiple and len(set(found[f"_{place}"] or ())) > 1:
            raise click.UsageError(
                f"{option.opts[0]} takes one value, and was given several that differ."
            )
