from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from ...nas.blocks.plugins import load_plugins
from ...results.store.files import write
from ...results.store.outputs import check_output
from ...results.store.records import Subset
from ...results.store.workspace import FIRST_STEP
from ...search_spaces.errors import InputError
from .. import options
from ..options.line import Line
from ..options.reading import Reading
from ..render.console import stderr, stdout
from ..render.tracking import track


def report(
    *,
    file: Annotated[
        Path | None,
        Option("--output", dir_okay=False, metavar="FILE", help="Default: in the workspace."),
    ] = None,
    compare: Annotated[
        list[str] | None,
        Option(
            metavar="MODEL",
            help="Diagnose this one. Repeatable. Default: the pick and its baseline.",
        ),
    ] = None,
    figures: Annotated[
        Path | None,
        Option(file_okay=False, metavar="FOLDER", help="Save each figure there, as PDF and SVG."),
    ] = None,
    pictures: Annotated[
        bool, Option(help="Show some of your images, with detections and heat maps.")
    ] = True,
    test: Annotated[bool, Option("--test", help="Diagnose on the test split.")] = False,
    line: Line,
    data: options.MovedData = None,
    plugin_files: options.PluginFiles = None,
    reading: Reading,
) -> None:
    """Write the results as one HTML file that opens offline."""
    folder, subset = reading.workspace, Subset.TEST if test else Subset.VAL
    protocol = reading.choose_protocol()
    if not (protocol and folder.ledger.current_runs(protocol)):
        raise InputError(f"There are no runs in {folder.root}. {FIRST_STEP}")
    check_output(file := file or folder.report, (".html", ".htm"), workspace=folder)
    if figures:
        check_output(figures / "figure.pdf", workspace=folder)

    from ...results.analysis.gallery import Gallery
    from ...results.analysis.report_data import ReportData
    from ..report.page import as_html, figure_files, sections_of

    load_plugins(plugin_files)
    found = ReportData.of(folder, protocol, reading.named_metric)
    compared, gallery = found.compared(compare or ()), Gallery()
    said: list[str] = []
    if compared:
        from ...nas.deployment.gallery import make_gallery
        from ...nas.deployment.good_parts import with_good_parts

        if found.best:
            best, said = with_good_parts(found.best, line.good, track)
            found = replace(found, best=best)
        gallery = make_gallery(compared, subset, data, line.good, track, draw=pictures)
    for sentence in (*said, *gallery.gaps):
        stderr.print(sentence, soft_wrap=True)
    sections = sections_of(found, compared, gallery, subset, line)
    write(file, as_html(found, sections))
    if figures:
        for name, content in figure_files(sections):
            write(figures / name, content)
        stderr.print(f"The figures are in {figures}", soft_wrap=True)
    stdout.print(str(file), soft_wrap=True)
