import argparse
from collections import defaultdict

import pytest

from tallyhawk_cli.main import COMMANDS, parser_for
from tallyhawk_cli.options.traces import seconds


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(cli, command):
    outcome = cli(command, "--help")
    assert outcome.status == 0
    assert f"tallyhawk {command}" in outcome.out.partition("example:")[2]


def options_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (option for inner in action.choices.values() for option in options_of(inner))
        elif action.option_strings:
            yield action


def test_an_option_reads_its_value_alike_in_every_command():
    readings = defaultdict(lambda: defaultdict(set))
    for command in COMMANDS:
        for option in options_of(parser_for(command)):
            # `explore` takes lists of the same values, the game's settings read their own, and outputs differ.
            if option.metavar != "LIST" and "." not in option.dest and option.dest != "output":
                readings[tuple(option.option_strings)][type(option), option.type or str].add(command)
    assert len(readings["--interval",][argparse._StoreAction, seconds]) > 10
    assert {flags: dict(ways) for flags, ways in readings.items() if len(ways) > 1} == {}
