"""`cogarch fit`: fits decision trees and a neural network to a navigation trace."""

from pathlib import Path

import click

from cogarch.cli.options.paths import USER_PATH
lazy from cogarch.common.files import check_writable, write_file
lazy from cogarch.domains.navigation.simulation import SENSORS
lazy from cogarch.experiments.navigation.fitting import fit_trace
lazy from cogarch.experiments.navigation.traces import EXAMPLE_TRACE_PATH
lazy from cogarch.models.folds import FOLD_COUNT

# The paper's accuracy, squared error and model size, for a human expert's 312 decisions.
PUBLISHED_RESULTS = frozendict(
    {
        "cart": "85.3, 0.25, 5 leaves",
        "entropy": "87.8, 0.22, 10 leaves",
        "mdl": "82.05, 0.27, 17 leaves",
        "network": "92.0, 0.11, 9 hidden units",
    }
)


@click.command("fit")
@click.argument("trace", required=False, type=USER_PATH)
@click.option("--example", is_flag=True, help="Fit the bundled trace of a scripted pilot.")
@click.option("--inputs", metavar="A,B,...", help="Columns to predict from. [default: 12 sensors]")
@click.option("--target", default="turn", show_default=True, help="The column to predict.")
@click.option("--rules", type=USER_PATH, help="Write a fitted tree to this rule file.")
@click.option(
    "--tree",
    type=click.Choice(["cart", "entropy", "mdl"]),
    default="entropy",
    show_default=True,
    help="Which tree --rules writes.",
)
@click.option("--overwrite", is_flag=True, help="Replace the --rules file if it exists.")
@click.option("--seed", type=int, default=0, show_default=True)
def handle_fit(
    trace: Path | None,
    example: bool,
    inputs: str | None,
    target: str,
    rules: Path | None,
    tree: str,
    overwrite: bool,
    seed: int,
) -> None:
    """Fit three decision trees and a neural network to a trace, to predict the next turn.

    TRACE is a CSV file in the format that `cogarch play navigation` records.
    """
    if example == (trace is not None):
        raise click.UsageError("Specify exactly one of TRACE and --example.")
    if rules:
        check_writable(rules, overwrite, [trace] if trace else [])

    input_columns = (
        [name.strip() for name in inputs.split(",") if name.strip()] if inputs else SENSORS
    )
    fits = fit_trace(trace or EXAMPLE_TRACE_PATH, inputs=input_columns, target=target, seed=seed)
    pilot_text = f" of a {fits.pilot} pilot" if fits.pilot else ""
    decision_text = f"{fits.row_count:,} decisions{pilot_text}"
    click.echo(f"Predicting {fits.target} from {decision_text}, in {FOLD_COUNT} held-out parts.")
    row_format = "{:<10}{:>11}{:>15}  {:<16}{}"
    published_results = (
        PUBLISHED_RESULTS if fits.target == "turn" and not inputs else frozendict[str, str]()
    )
    heading = "The paper's human expert" if published_results else ""
    click.echo(row_format.format("Method", "Accuracy %", "Squared error", "Size", heading).rstrip())
    for fit in fits.methods.values():
        scores = f"{fit.accuracy_percent:.1f}", f"{fit.squared_error:.3f}"
        published_result = published_results.get(fit.method, "")
        click.echo(row_format.format(fit.method, *scores, fit.size, published_result).rstrip())
    if rules:
        write_file(rules, fits.generate_rules(tree), overwrite)
        click.echo(f"Wrote the {tree} tree to {rules}.")
