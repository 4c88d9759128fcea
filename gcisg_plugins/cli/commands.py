"""The commands' arguments. Each imports its work late, so that `--help` answers at once."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gcisg_plugins.cli.console import results_to_stdout, show_check, show_scores

app = typer.Typer(
    help="Train on synthetic images; work on real ones.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder from `gcisg train`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, alone, to stdout.")]
Classes = Annotated[
    list[str] | None,
    typer.Option("--class", metavar="NAME[=OTHER,...]", help="Keep this class; read OTHER as it."),
]
Ignored = Annotated[
    list[int] | None, typer.Option("--ignore", metavar="ID", help="A mask value that is no class.")
]


@app.command()
def check(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    as_json: AsJson = False,
    classes: Classes = None,
    ignore: Ignored = None,
    sheet: Annotated[Path | None, typer.Option(help="Save a picture of labelled samples.")] = None,
) -> None:
    """Print a folder's layout, classes, counts and problems; exit 1 if it is unusable."""
    from gcisg_plugins.data import check_dataset, parse_classes, save_contact_sheet

    report = check_dataset(folder, parse_classes(classes or ()), ignore or ())
    if as_json:
        print(json.dumps(report.to_dict()))
    else:
        show_check(report)
    if not report.usable:
        typer.echo(f"Error: {report.error}", err=True)
        raise typer.Exit(1)
    if sheet is not None:
        save_contact_sheet(report, sheet)


@app.command()
def train(
    config: Annotated[str, typer.Argument(help="A file, or a name such as gcisg_det_small.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to make.")],
    settings: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    source: Annotated[Path | None, typer.Option(help="Labelled synthetic images.")] = None,
    target: Annotated[Path | None, typer.Option(help="Unlabelled real images.")] = None,
    val: Annotated[list[Path] | None, typer.Option(help="Labelled images to score.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="The schedule scales to fit.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**31 - 2, help="[default: 0]")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in RUN.")] = False,
    classes: Classes = None,
    ignore: Ignored = None,
) -> None:
    """Train a model, and score its last checkpoint on each --val."""
    from gcisg_plugins.cli.train import Request, train_run

    request = Request(config, out, source, target, val or [], classes or [], ignore or [], seed)
    with results_to_stdout() as stdout:
        for folder, scores in train_run(request, steps, settings or [], resume).items():
            show_scores(folder, scores, stdout)


@app.command("eval")
def evaluate(
    run: RunFolder,
    data: Annotated[Path | None, typer.Option(help="By default, the run's --val.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a run's last checkpoint, in percent."""
    from gcisg_plugins.cli.hosts import score_run

    with results_to_stdout() as stdout:
        by_folder = score_run(run, data)
        if as_json:
            first = next(iter(by_folder.values()))
            print(
                json.dumps({**first, "sets": by_folder} if len(by_folder) > 1 else first),
                file=stdout,
            )
        else:
            for folder, scores in by_folder.items():
                show_scores(folder, scores, stdout)


@app.command()
def predict(
    run: RunFolder,
    images: Annotated[Path, typer.Argument(metavar="IMAGE_OR_DIR")],
    out: Annotated[Path, typer.Option(metavar="DIR")],
    threshold: Annotated[float, typer.Option(help="The least score of a drawn box.")] = 0.5,
) -> None:
    """Write overlays, and COCO JSON, index PNGs or CSV."""
    from gcisg_plugins.cli.predict import predict_images

    with results_to_stdout() as stdout:
        print(predict_images(run, images, out, threshold), file=stdout)


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .pth or .onnx file.")],
    size: Annotated[
        tuple[int, int],
        typer.Option(metavar="WIDTH HEIGHT", help="Of the photos, for ONNX that takes one size."),
    ] = (640, 480),
) -> None:
    """Write a model that runs without this package."""
    from gcisg_plugins.cli.export import export_run

    with results_to_stdout() as stdout:
        print(*export_run(run, out, size), sep="\n", file=stdout)


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs of one task.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page.")] = Path("report.html"),
    data: Annotated[
        Path | None, typer.Option(help="Real images; by default the runs' --val, or --target.")
    ] = None,
    images: Annotated[int, typer.Option(min=0, help="For match rate and CKA; 0 for all.")] = 200,
    histogram_images: Annotated[int, typer.Option(min=0, help="Of each set; 0 for all.")] = 0,
    examples: Annotated[int, typer.Option(min=0, help="Images to show predictions on.")] = 6,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 2, help="For all that is drawn.")] = 0,
) -> None:
    """Compare runs on one HTML page, with its numbers as JSON beside it."""
    from gcisg_plugins.analysis.comparison import Options
    from gcisg_plugins.cli.report import write_report

    options = Options(data, images or None, histogram_images or None, examples, seed)
    with results_to_stdout() as stdout:
        print(*write_report(runs, out, options), sep="\n", file=stdout)
