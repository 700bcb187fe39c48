"""Prints docs/commands.md."""

import click

from plsa_cli.cli.main import COMMANDS, plsa

INTRODUCTION = """# Commands

This page is each command's `--help`; `make reference` writes it. An option means the same in every command.
Sizes such as `600M` and `2G` are in powers of 1024. [Files and rows](formats.md) describes the output, and
[Unattended use](unattended.md) the exit statuses.

For shell completion, add one of these lines to the shell's start-up file:

```text
eval "$(_PLSA_COMPLETE=bash_source plsa)"    # ~/.bashrc
eval "$(_PLSA_COMPLETE=zsh_source plsa)"     # ~/.zshrc
_PLSA_COMPLETE=fish_source plsa | source     # ~/.config/fish/config.fish
```
"""


def helps():
    """The text of `--help` by command: "plsa", "plsa train" and so on."""
    root = click.Context(plsa, info_name="plsa", terminal_width=110, **plsa.context_settings)
    help_by_command = {"plsa": plsa.get_help(root)}
    for name in COMMANDS:
        command = plsa.get_command(root, name)
        context = click.Context(command, parent=root, info_name=name)
        help_by_command[f"plsa {name}"] = command.get_help(context)
    return help_by_command


def reference():
    """The whole page, with a section for each command."""
    sections = [f"\n## {command}\n\n```text\n{text}\n```\n" for command, text in helps().items()]
    return INTRODUCTION + "".join(sections)


if __name__ == "__main__":
    print(reference(), end="")
