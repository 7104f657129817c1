from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ...results.outputs import check_output
from ...results.storage import write
from ...search_spaces.errors import InputError
from .. import amounts, options
from ..reading import Reading
from ..views.console import BAD_INPUT
from ..views.formats import Format, as_csv, as_json, emit
from ..views.tracking import track


def predict(
    *,
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="An architecture, a run id, 'best', or an exported .onnx."),
    ],
    images: Annotated[
        list[Path], Argument(exists=True, metavar="IMAGES...", help="Images, or folders of them.")
    ],
    folder: Annotated[
        Path | None,
        Option("--output", file_okay=False, metavar="FOLDER", help="Default: in the workspace."),
    ] = None,
    min_recall: options.MinRecall = None,
    conf: Annotated[
        float | None, Option(parser=amounts.share, metavar="SHARE", help="Use this threshold.")
    ] = None,
    device: options.OneDevice = "auto",
    plugin_files: options.PluginFiles = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Call each image OK or NG, and write its boxes as JSON, as CSV and on a picture."""
    is_file = model.lower().endswith(".onnx")
    if min_recall and (conf is not None or is_file):
        raise InputError("--min-recall goes with neither --conf nor an exported file's threshold.")
    if is_file and not Path(model).is_file():
        raise InputError(f"There is no {model}. 'fmsd export' writes one.")
    trained = None if is_file else reading.choose_model(model)
    folder = folder or reading.workspace.predictions
    sheets = folder / "predictions.json", folder / "predictions.csv"
    for sheet, signature in zip(sheets, (b'"notes":', b"image,verdict,"), strict=True):
        check_output(sheet, workspace=reading.workspace, signature=signature)
    if trained and conf is None:
        trained.check_learnt()

    from ...nas.blocks.plugins import load_plugins
    from ...nas.deployment.onnx_file import open_exported
    from ...nas.deployment.predict import find_images, plan_pictures, predict_all
    from ...nas.deployment.runner import Runner
    from ...nas.devices import Devices
    from ..views.predictions import boxes_table, images_table

    load_plugins(plugin_files)
    files, skipped = find_images(images)
    pictures = plan_pictures(files, folder)
    if trained:
        runner = Runner.of(trained, Devices.parse(device).first)
        threshold = trained.threshold(min_recall)
    else:
        runner, threshold = open_exported(Path(model).read_bytes(), Path(model))
    conf = threshold.value if conf is None else conf
    for sheet in sheets:  # or an interruption would leave old verdicts beside new pictures
        sheet.unlink(missing_ok=True)
    found = list(track(predict_all(runner, conf, pictures), "Detecting", len(pictures)))
    by_image = images_table(found, runner.classes, conf, folder, skipped)
    by_box = boxes_table(by_image)
    write(sheets[0], as_json(by_image).encode())
    write(sheets[1], as_csv(by_box).encode("utf-8-sig", "backslashreplace"))
    emit(by_box if output is Format.CSV else by_image, output)
    if any(each.cause for each in found):
        raise Exit(BAD_INPUT)
