# What `__init__.py` offers. Each name is imported when it is first used.

from .checks import has_two_labels as has_two_labels
from .dataset import (
    NO_LABEL as NO_LABEL,
    Dataset as Dataset,
    Identity as Identity,
    Preprocessing as Preprocessing,
    Split as Split,
)
from .decoding import why_unreadable as why_unreadable
from .identity import (
    after as after,
    identify as identify,
    identities as identities,
    recognise as recognise,
    upgraded as upgraded,
)
from .loading import load as load, load_files as load_files, load_for_scoring as load_for_scoring
from .preparing import (
    Picture as Picture,
    for_display as for_display,
    prepare_batches as prepare_batches,
    steps as steps,
)
from .readers.files import pictures_in as pictures_in
from .readers.listing import Listing as Listing
from .sources import is_named as is_named, paths as paths
from .splits import suitable_folds as suitable_folds
from .summaries import fingerprint as fingerprint, shrinkage as shrinkage
from .unlabelled import SPARE as SPARE, without_labels as without_labels
