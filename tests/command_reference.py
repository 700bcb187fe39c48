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
    root = click.Context(plsa, info_name="plsa", terminal_width=110, **plsa.context_settings)
    found = {"plsa": plsa.get_help(root)}
    for name in COMMANDS:
        command = plsa.get_command(root, name)
        found[f"plsa {name}"] = command.get_help(click.Context(command, root, name))
    return found


def reference():
    return INTRODUCTION + "".join(f"\n## {name}\n\n```text\n{text}\n```\n" for name, text in helps().items())


if __name__ == "__main__":
    print(reference(), end="")
