"""From text, tokens and files to a checked matrix of counts or a graph.

The readers of tensors are in `tensors.files`, apart, since they load Numba.
"""

from latent_tensor.data.corpus import Corpus, Summary
from latent_tensor.data.documents import Documents
from latent_tensor.data.graphs.convert import as_edges, as_graph
from latent_tensor.data.graphs.files import GRAPH_FORMATS, read_graph
from latent_tensor.data.graphs.graph import Graph, GraphSummary
from latent_tensor.data.graphs.nodes import locate
from latent_tensor.data.graphs.tables import Edges
from latent_tensor.data.preparation import TextPreparation
from latent_tensor.data.prepare import align, as_corpus, document_tokens
from latent_tensor.data.readers.corpora import FORMATS, read_corpus, read_documents

__all__ = [
    "FORMATS",
    "GRAPH_FORMATS",
    "Corpus",
    "Documents",
    "Edges",
    "Graph",
    "GraphSummary",
    "Summary",
    "TextPreparation",
    "align",
    "as_corpus",
    "as_edges",
    "as_graph",
    "document_tokens",
    "locate",
    "read_corpus",
    "read_documents",
    "read_graph",
]
