"""kitten-speech doctor"""

import typer

from kitten_speech.cli import flags
from kitten_speech.cli.console import print_table


def doctor(weights: flags.Weights = None) -> None:
    """Print what a bug report needs, and what to do about anything that is wrong."""
    from kitten_speech.cli.diagnosis import findings

    found = list(findings(weights))
    print_table([(each.topic, each.fact) for each in found])
    problems = [each for each in found if each.remedy]
    print("\nTo do:" if problems else "\nNo problems found.")
    for problem in problems:
        print(f"- {problem.topic}: {problem.remedy}")
    raise typer.Exit(1 if problems else 0)
