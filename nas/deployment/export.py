"""An export, the proof that it scores as its run did, and what it does on a line."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ...results.analysis.trained import Trained
from ...results.metrics.average_precision import score
from ...results.metrics.inspection import TradeOff
from ...results.metrics.matching import Evaluation
from ...results.metrics.thresholds import Aim, Threshold
from ...results.store.files import write
from ...results.store.keys import fingerprint
from ...results.store.outputs import check_output
from ...results.store.records import Scores, Subset
from ...search_spaces.errors import InputError
from .. import standalone
from ..costs.latency import take_turns
from ..data.dataset import Dataset, Sample
from ..data.parallel import Track, threads_for_each
from ..devices import hardware_name, physical_cores
from ..models.weights import load_detector
from ..runtimes.onnx import to_onnx
from ..runtimes.session import open_session
from ..runtimes.torch import CPU, Call
from .good_parts import GoodParts
from .held_out import samples_of, training_data
from .onnx_file import Card, ExportedFile, short_hash
from .scoring import Scorer

MAX_GAP = 0.2  # points of validation mAP50, between a run and its 32-bit file
TIMED_IMAGES = 8


class ExportRequest(NamedTuple):
    path: Path | None
    aim: Aim
    good: Sequence[str]
    data: str | None
    max_loss: float | None  # points of validation mAP50. With it, the file is quantised.


@dataclass(frozen=True, kw_only=True)
class Variant:
    """The network at one precision."""

    file: ExportedFile
    scores: dict[Subset, Scores]
    trade_offs: dict[Subset, TradeOff]
    fps: float | None = None  # on one core, as a search times it


@dataclass(frozen=True, kw_only=True)
class Export:
    full: Variant
    int8: Variant | None = None
    failure: str | None = None  # If there is one, nothing is written.
    script: Path | None = None
    cores: int = 1
    fps_on_all_cores: float | None = None
    hardware: str = ""
    notes: Sequence[str] = ()

    @property
    def written(self) -> Variant:
        return self.int8 or self.full


def export_run(trained: Trained, request: ExportRequest, track: Track) -> Export:
    """Validation decides whether the file is written. The test split is read only afterwards."""
    folders = sorted(str(Path(each).resolve()) for each in request.good)
    options = [*request.aim.options, *["--good", fingerprint(folders)[:6]] * bool(folders)]
    options += ["--int8"] * (request.max_loss is not None)
    path = request.path or trained.workspace.export(trained.run.id, options)
    check_output(path, [".onnx"], workspace=trained.workspace)
    trained.check_learnt()
    if not request.good:
        trained.threshold(request.aim)  # An aim that cannot be met must not wait for the rest.
    dataset = training_data(trained.protocol, request.data, request.good, track)
    good = GoodParts.of(trained, request.good, track)
    exporter = _Exporter(trained, path, request.aim, dataset, good, track)
    export = exporter.checked(request.max_loss)
    if export.failure:
        return export
    int8 = export.int8 and exporter.tested(export.int8)
    export = replace(export, full=exporter.tested(export.full), int8=int8)
    export = _timed(export, exporter.samples(Subset.VAL)[:TIMED_IMAGES])
    write(path, export.written.file.content)
    trained.workspace.mark_exported(trained.run.id)
    script = path.with_name(f"{path.stem}_detect.py")
    return replace(export, script=script, notes=[*good.sentences(), *_write_script(script)])


@dataclass(frozen=True)
class _Exporter:
    trained: Trained
    path: Path
    aim: Aim
    dataset: Dataset
    good: GoodParts
    track: Track

    def checked(self, max_loss: float | None) -> Export:
        graph, card = _graph(self.trained)
        full = self._validated(graph, card, as_trained=True)
        expected, found = (
            s.map50 for s in (self.trained.run.scores_on(Subset.VAL), full.scores[Subset.VAL])
        )
        if (gap := abs(expected - found)) > MAX_GAP:
            cause = f"the export is {gap:.2f} points of validation mAP50 off, over {MAX_GAP}"
            return Export(full=full, failure=cause)
        if max_loss is None:
            return Export(full=full)
        from .quantize import SPARED_SHARES, quantized

        learnt = set(card.trained_on)
        training = [s for s in self.dataset.samples if short_hash(s.picture.digest) in learnt]
        if not training:
            raise InputError("--int8 needs the run's training images. Name them with --data.")
        for spared in SPARED_SHARES:
            smaller = quantized(graph, training, card.pipeline, spared)
            int8 = self._validated(smaller, card, as_trained=False)
            if (loss := found - int8.scores[Subset.VAL].map50) <= max_loss:
                return Export(full=full, int8=int8)
        cause = f"8 bits lose {loss:.1f} points of validation mAP50, over --max-loss {max_loss:g}"
        return Export(full=full, int8=int8, failure=cause)

    def tested(self, variant: Variant) -> Variant:
        card = variant.file.card
        own, more_good = self._evaluations(variant.file.content, card, Subset.TEST)
        trade_off = TradeOff.of(own.joined(more_good), card.threshold, card.settings.conf)
        return replace(
            variant,
            scores={**variant.scores, Subset.TEST: score(own, len(card.classes))},
            trade_offs={**variant.trade_offs, Subset.TEST: trade_off},
        )

    def samples(self, subset: Subset) -> list[Sample]:
        return samples_of(self.trained.evaluation(subset), self.dataset)

    def _validated(self, graph: bytes, card: Card, *, as_trained: bool) -> Variant:
        """A 32-bit file gets its run's own threshold, so that `predict` has one for both."""
        own, more_good = self._evaluations(graph, card, Subset.VAL)
        basis = (self.trained.evaluation(Subset.VAL) if as_trained else own).joined(more_good)
        threshold = Threshold.set_on(basis, card.settings.conf, self.aim)
        chose_by = sorted(map(short_hash, basis.image_digests))
        card = card.model_copy(update={"threshold": threshold, "chose_by": chose_by})
        description = f"{card.architecture}, trained on {self.trained.protocol.data_name}"
        return Variant(
            file=ExportedFile.of(self.path, graph, card, description),
            scores={Subset.VAL: score(own, len(card.classes))},
            trade_offs={Subset.VAL: TradeOff.of(basis, threshold, card.settings.conf)},
        )

    def _evaluations(
        self, graph: bytes, card: Card, subset: Subset
    ) -> tuple[Evaluation, Evaluation | None]:
        """Of the run's own images, and of any more good parts."""
        samples, good = self.samples(subset), self.good.samples.get(subset)
        scorer = Scorer.in_onnx_runtime(open_session(graph, threads_for_each(len(samples))), card)
        own = scorer.evaluate(samples, self.track)
        return own, scorer.evaluate(good, self.track) if good else None


def _graph(trained: Trained) -> tuple[bytes, Card]:
    """The fused network, for one pass: a whole image, or a tile of it."""
    workspace, protocol, run = trained.workspace, trained.protocol, trained.run
    network = load_detector(workspace, run, len(protocol.classes)).fused()
    network.head.max_det = trained.settings.max_det
    try:
        graph = to_onnx(network, torch.zeros(1, 3, *run.input))
    except torch.onnx.OnnxExporterError as error:
        cause = str(error).splitlines()[0][:300]
        raise InputError(f"{run.candidate} cannot be written as ONNX: {cause}") from None
    validation = set(trained.evaluation(Subset.VAL).image_digests)
    learnt = {
        digest
        for each in workspace.lineage(run)
        for subset in each.trains_on
        for digest in workspace.ledger.split_of(each).digests(subset)
    }
    return graph, Card(
        run=run.id,
        architecture=str(run.candidate),
        seed=run.seed,
        classes=protocol.classes,
        settings=trained.settings,
        **asdict(protocol.pixel_range),
        input=run.input,
        end2end=network.end2end,
        threshold=trained.threshold(),
        trained_on=sorted(map(short_hash, learnt - validation)),
    )


def _timed(export: Export, samples: Sequence[Sample]) -> Export:
    """From decoded images to boxes, one image at a time."""
    is_deep, cores = bool(export.full.file.card.white_levels), physical_cores()
    pictures = (sample.picture for sample in samples)
    images = [standalone.stored_image(p.name) if is_deep else p.decode() for p in pictures]

    def call(variant: Variant, threads: int) -> Call:
        detector, each = variant.file.detector(threads), cycle(images)
        return lambda: detector(detector.converted(next(each)) if is_deep else next(each))

    calls = [call(export.full, 1), call(export.written, cores)]
    calls += [call(export.int8, 1)] if export.int8 else []
    full, on_all_cores, *int8 = (1 / np.median(take_turns(calls), axis=0)).tolist()
    return replace(
        export,
        full=replace(export.full, fps=full),
        int8=export.int8 and replace(export.int8, fps=int8[0]),
        cores=cores,
        fps_on_all_cores=on_all_cores,
        hardware=hardware_name(CPU),
    )


def _write_script(path: Path) -> list[str]:
    """A file that differs may hold the user's own changes, so it stays."""
    source = Path(standalone.__file__).read_bytes()
    if path.exists() and not (path.is_file() and path.read_bytes() == source):
        return [f"{path} differs from fmsd's script, and was kept. To get fmsd's, delete it first."]
    write(path, source)
    return []
