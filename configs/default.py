"""Every field and its default; the other configs change a few of these."""

from ml_collections import ConfigDict

from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = ConfigDict()
    config.seed = 0

    config.data = ConfigDict()
    config.data.source = "fashion_mini"
    config.data.per_class = None  # 0 takes all. Unset: 25 for fashion_mini, otherwise all.
    config.data.subset_seed = 0
    config.data.image_size = None
    config.data.fit = None  # Unset: the whole picture.
    config.data.group = None  # Unset: a column such as "patient", if there is one.
    config.data.near_duplicates = None  # False lets a split divide them.
    config.data.folds = None
    config.data.unlabelled = None  # A folder, any other source, or "spare".
    config.data.unusual = None  # With one class to train on, the name for all else.
    config.data.score_on = "test"

    # These three sections also take the options of what they name; see `randms list`.
    config.model = ConfigDict()
    config.model.name = "small_cnn"
    config.model.dtype = "float32"
    # Shares of the image's size at which the network reads it and votes. It is tuned at the first.
    config.model.scales = (1.0,)
    config.model.partner = None  # The weights of a frozen ViT that votes too.
    config.model.partner_card = None

    config.augment = ConfigDict()
    config.augment.name = "randmsaugment"
    config.augment.before = ()  # Transforms that come first, in order.
    config.augment.then = ()  # One of these methods follows, by a coin.
    config.augment.flip = None  # Unset: unless it would change a label.
    config.augment.turn = False  # Quarter turns, for images that have no upright.
    config.augment.crop = "shift"  # Or "resized".
    config.augment.pad = None  # The crop's largest shift. Unset: an eighth of the side.
    config.augment.crop_area = (0.08, 1.0)  # The share of the image that a resized crop keeps.
    config.augment.exclude = None  # Ops never to use. Unset: those that would change a label.
    config.augment.per_step = False

    config.objective = ConfigDict()
    config.objective.name = "plain"
    config.objective.clean_first = 0.0  # The fraction of the run that starts it clean.
    config.objective.label_smoothing = 0.0
    config.objective.class_prior = None  # To adjust the logits by. Unset: if classes are unequal.

    config.train = ConfigDict()
    config.train.stages = ("probe", "tune", "propagate", "cross_validate", "calibrate")
    config.train.steps = 3000
    config.train.epochs = None  # In place of the steps.
    config.train.batch_size = 64
    config.train.accumulate = 1  # The passes that a batch is split into.
    config.train.sampling = "epochs"
    config.train.balance = None  # Draws every class equally often. Unset: if they are unequal.
    config.train.optimizer = "sgd"
    config.train.learning_rate = 0.08
    config.train.schedule = "cosine"
    config.train.warmup = 0.05
    config.train.momentum = 0.9
    config.train.weight_decay = 3e-3
    config.train.layer_decay = 1.0  # Each block's rate over the next one's.
    config.train.clip = None  # The gradient's largest global norm.
    config.train.average_decay = 0.999
    config.train.probe = 0  # Starts the head as a linear probe, on so many views of each image.
    config.train.teacher = None  # A finished run, which labels `data.unlabelled`.
    config.train.teacher_views = 256  # Mixed images that it labels too.
    config.train.temperature = 1.0  # For a run that has no images to calibrate on.
    config.train.log_every = None  # Unset, these three follow the number of steps.
    config.train.eval_every = None
    config.train.checkpoint_every = None
    config.train.keep_checkpoints = True  # Once the run is complete.
    config.train.steps_per_call = None  # Unset: 1 on a CPU, 16 on an accelerator.
    config.train.resident_mb = 2048  # A larger training set streams from disk.
    return config
