"""What other tools reach on the draws of `few_photos.py`, in whose table they become rows.

    python -m benchmarks.peers SETS --workdir=DIR [--peer=siglip2] [--per-class=1,2,5,10,25]

It needs torch, torchvision, timm, transformers and scikit-learn 1.10, and not this package. The
networks run under autocast to bfloat16, which is twice as fast on a processor that has it. On any
other, give `--float32`.

- `siglip2`, `dinov2_base`: the last layer's features at 224 px, with scikit-learn's logistic
  regression, and with the SVM of AutoGluon's few-shot mode, which standardises them and has
  scikit-learn's other defaults. A third row has the best of many such heads, chosen as our own
  settings were: on the pools of all the sets together.
- `resnet50`: timm's, with every layer tuned by AdamW for 30 epochs, with flips and resized crops.
"""

import argparse
import functools
import hashlib
import itertools
import time
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC
from torchvision import transforms

from benchmarks import records, suite

ENCODERS = {"siglip2": "google/siglip2-base-patch16-224", "dinov2_base": "facebook/dinov2-base"}
HEADS = {
    "logistic": LogisticRegression(max_iter=1000),
    "svm": make_pipeline(StandardScaler(), SVC(gamma="auto")),
}
CANDIDATES = [
    make_pipeline(*scaling, head)
    for scaling in ([], [Normalizer()], [StandardScaler()], [StandardScaler(), Normalizer()])
    for c in np.logspace(-2, 4, 7).tolist()
    for head in (
        LogisticRegression(alpha=1 / c, max_iter=1000),
        SVC(C=c),
        SVC(C=c, kernel="linear"),
    )
]
EPOCHS, BATCH, RATE = 30, 16, 1e-3

Photos = list[suite.Photo]


class Encoder:
    def __init__(self, name: str, cache: Path, autocast: torch.autocast) -> None:
        self.model = transformers.AutoModel.from_pretrained(ENCODERS[name]).eval()
        self.model = getattr(self.model, "vision_model", self.model)
        self.processor = transformers.AutoImageProcessor.from_pretrained(ENCODERS[name])
        (cache / name).mkdir(parents=True, exist_ok=True)
        self.cache, self.autocast = cache / name, autocast

    @torch.inference_mode()
    def __call__(self, photos: Photos) -> np.ndarray:
        files = {x: self.cache / f"{hashlib.sha256(bytes(x.path)).hexdigest()}.npy" for x in photos}
        new = [photo for photo in photos if not files[photo].exists()]
        for some in (new[start : start + BATCH] for start in range(0, len(new), BATCH)):
            inputs = self.processor([*map(read, some)], return_tensors="pt")
            with self.autocast:
                rows = self.model(**inputs).pooler_output.float()
            for photo, row in zip(some, rows, strict=True):
                np.save(files[photo], row.numpy())
        return np.stack([np.load(files[photo]) for photo in photos])


def read(photo: suite.Photo) -> Image.Image:
    return Image.open(photo.path).convert("RGB")


def labels(photos: Photos) -> np.ndarray:
    return np.array([photo.label for photo in photos])


def searched_head(encode: Encoder, sets: list[Path]) -> Pipeline:
    """Each seed's draw of 5 photos a class is scored on the photos of the other two draws."""
    accuracies = []
    for folder in sets:
        draws = [suite.draw(folder, 5, seed)[0] for seed in range(3)]
        for train in draws:
            others = sorted(set().union(*draws) - {*train})
            fitted, scored = ((encode(photos), labels(photos)) for photos in (train, others))
            accuracies.append([head.fit(*fitted).score(*scored) for head in CANDIDATES])
    print(best := CANDIDATES[np.mean(accuracies, 0).argmax()], flush=True)
    return best


def tuned_resnet(train: Photos, test: Photos, seed: int, autocast: torch.autocast) -> np.ndarray:
    torch.manual_seed(seed)
    names, numbers = np.unique(labels(train), return_inverse=True)
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=len(names))
    model = model.to(memory_format=torch.channels_last)
    statistics = (model.pretrained_cfg[name] for name in ("mean", "std"))
    tensor = transforms.Compose([transforms.ToTensor(), transforms.Normalize(*statistics)])
    crop = transforms.RandomResizedCrop(224, scale=(0.5, 1))
    augment = transforms.Compose([crop, transforms.RandomHorizontalFlip(), tensor])
    batches = -(-len(train) // BATCH)
    optimizer = torch.optim.AdamW(model.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, EPOCHS * batches)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(train)).tensor_split(batches):
            with autocast:
                logits = model(torch.stack([augment(read(train[row])) for row in rows]))
                loss = torch.nn.functional.cross_entropy(logits, torch.tensor(numbers)[rows])
            loss.backward()
            optimizer.step(), optimizer.zero_grad(), schedule.step()
    with torch.inference_mode(), autocast:
        images = (tensor(read(photo).resize((224, 224)))[None] for photo in test)
        return names[[model.eval()(image).argmax().item() for image in images]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--peer", choices=(*ENCODERS, "resnet50"), default="siglip2")
    parser.add_argument("--per-class", default="5")
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--only", help="the names of some sets, with commas")
    parser.add_argument("--records", default="few_photos")
    parser.add_argument("--float32", action="store_true")
    arguments = parser.parse_args()
    peer, sets = arguments.peer, suite.sets(arguments.sets, arguments.only)
    autocast = torch.autocast("cpu", enabled=not arguments.float32)
    encode = Encoder(peer, arguments.workdir, autocast) if peer in ENCODERS else None
    counts, seeds = (map(int, x.split(",")) for x in (arguments.per_class, arguments.seeds))
    searched = functools.cache(lambda: searched_head(encode, suite.sets(arguments.sets)))
    for head, count, seed, folder in itertools.product(
        [*HEADS, "searched"] if encode else [""], counts, seeds, sets
    ):
        key = {"name": f"{peer} {head}".strip(), "per_class": count, "on": "test"}
        if records.has(arguments.records, key := key | {"set": folder.name, "seed": seed}):
            continue
        train, test = suite.draw(folder, count, seed)[0], suite.labelled(folder, "test")
        started = time.process_time()
        if encode:
            model = HEADS[head] if head in HEADS else searched()
            answers = model.fit(encode(train), labels(train)).predict(encode(test))
        else:
            answers = tuned_resnet(train, test, seed, autocast)
        found = {"accuracy": round(100 * np.mean(answers == labels(test)), 2)}
        if not encode or (count, seed, head) == (5, 0, "logistic"):  # The others have a cache.
            found["cpu_seconds"] = round(time.process_time() - started, 1)
        records.add(arguments.records, key | found)


if __name__ == "__main__":
    main()
