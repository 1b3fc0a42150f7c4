"""What the two papers measure about an augmentation. Arrays in, arrays out."""

from randms.measures.bias import bias
from randms.measures.convergence import Convergence, convergence
from randms.measures.diversity import Estimate, cloud, diversity, principal_variance
from randms.measures.gradcam import GradCam, gradcam
from randms.measures.hog_svm import hog_features, hog_svm
from randms.measures.realism import realism
from randms.measures.tsne import tsne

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
