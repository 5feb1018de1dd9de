"""The `apply` command: a saved model on new data."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path

from latent_tensor.cli import entries, output
from latent_tensor.loading import load
from latent_tensor.tensors import Format

_COMMANDS = {"TopicModel": "topics", "CommunityModel": "communities"}


def run(options: Namespace) -> None:
    """Write documents' topic proportions, nodes' memberships, or a tensor's entries."""
    path = Path(options.model).expanduser()
    path = path / output.MODEL if path.is_dir() else path
    if options.out is not None:
        inputs = [*options.file, options.vocabulary, path]
        output.refuse_overwriting([Path(options.out).expanduser()], inputs)
    model = load(path)
    if isinstance(model, Format):
        table = entries.apply(model, options)
    else:
        command = import_module(f"latent_tensor.cli.{_COMMANDS[type(model).__name__]}")
        table = command.apply(model.set_params(n_jobs=options.jobs), options)
    output.write_table(table, options.out)
