"""SaliencyMix (arXiv 2006.01791)."""

from randms.core.augmentation import Mixer, describe_fields
from randms.core.combinators import maybe
from randms.core.examples import Draw, Pair
from randms.core.pickling import factory
from randms.core.pixels import to_uint8
from randms.mixers.blend import blend
from randms.mixers.mixup import mixup
from randms.ops.boxes import box_about
from randms.ops.saliency import most_salient_pixel


@factory
def saliencymix(*, alpha: float = 1.0, probability: float = 0.5) -> Mixer:
    """CutMix with the box centred on the partner's most salient pixel."""

    def apply(draw: Draw, pair: Pair) -> Pair:
        centre = most_salient_pixel(to_uint8(pair.other.image))
        return blend(pair, box_about(pair.own.image.shape, centre, 1 - draw["lam"]))

    def describe(draw: Draw) -> str:
        return f"saliencymix {describe_fields(draw)}"

    return maybe(Mixer(mixup(alpha=alpha).draw, apply, describe), probability)
