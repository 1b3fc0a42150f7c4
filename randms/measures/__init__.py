"""What the two papers measure about an augmentation. Arrays in, arrays out."""

from randms.measures.attribution import GradCam, gradcam
from randms.measures.clouds import Estimate, cloud, diversity, principal_variance, tsne
from randms.measures.curves import Convergence, convergence
from randms.measures.fidelity import bias, realism
from randms.measures.handmade import hog_features, hog_svm

__all__ = [
    "Convergence",
    "Estimate",
    "GradCam",
    "bias",
    "cloud",
    "convergence",
    "diversity",
    "gradcam",
    "hog_features",
    "hog_svm",
    "principal_variance",
    "realism",
    "tsne",
]
