"""`randms label`."""

import argparse
import contextlib
import logging
import secrets
import webbrowser

import waitress

from randms.train_lib.commands.arguments import request_from
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.frozen import frozen_model
from randms.train_lib.labelling.labels_file import LabelsFile
from randms.train_lib.labelling.pile import Pile
from randms.train_lib.labelling.server import HOSTS, Labeller, add_one_time_address, create_app
from randms.train_lib.labelling.session import Session

logger = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.folder.is_dir():
        raise UsageError(f"There is no folder {arguments.folder}.")
    if not 0 <= arguments.port < 2**16:
        raise UsageError(f"--port must be from 0 to 65535, not {arguments.port}.")
    # The page learns with a head alone, and its button trains the whole of `finetune`.
    config = "finetune" if arguments.config == "finetune:quick" else arguments.config
    flags = [f"--config={config}", *(f"--config.{k}={v}" for k, v in arguments.overrides.items())]
    with contextlib.ExitStack() as stack:
        labels = stack.enter_context(contextlib.closing(LabelsFile(arguments.labels)))
        pile = stack.enter_context(contextlib.closing(Pile(frozen_model(request_from(arguments)))))
        session = Session(pile, labels, arguments.classes)
        session.scan(arguments.folder)
        labeller, token = Labeller(session, arguments.folder, flags), secrets.token_urlsafe(24)
        entrance = add_one_time_address(app := create_app(labeller, token), token)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A screen of photos waits.
        try:
            server = waitress.create_server(app, host=HOSTS[0], port=arguments.port, threads=8)
        except OSError as error:
            raise UsageError(f"Cannot listen on port {arguments.port}: {error.strerror}.") from None
        labeller.start()
        stack.callback(labeller.stop)
        address = f"http://{HOSTS[0]}:{server.effective_port}"
        print(f"{address}/{token}/", flush=True)
        logger.info("Each label is saved in %s at once. Ctrl+C stops the page.", labels.path)
        if not arguments.no_browser:
            webbrowser.open(address + entrance)
        server.run()
