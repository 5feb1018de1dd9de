"""The `apply` command: a saved model on new data."""

from argparse import Namespace
from pathlib import Path

from latent_tensor.cli import communities, output, topics
from latent_tensor.loading import load
from latent_tensor.models.topics.estimator import TopicModel


def run(options: Namespace) -> None:
    """Write the topic proportions of documents, or the memberships of the nodes in some edges."""
    path = Path(options.model).expanduser()
    path = path / output.MODEL if path.is_dir() else path
    if options.out is not None:
        inputs = [*options.file, options.vocabulary, path]
        output.refuse_overwriting([Path(options.out).expanduser()], inputs)
    model = load(path).set_params(n_jobs=options.jobs)
    command = topics if isinstance(model, TopicModel) else communities
    output.write_table(command.apply(model, options), options.out)
