"""From text, tokens, counts and files to a checked matrix of counts."""

from latent_tensor.data.corpus import Corpus, Summary
from latent_tensor.data.documents import Documents
from latent_tensor.data.preparation import TextPreparation
from latent_tensor.data.prepare import align, as_corpus, document_tokens
from latent_tensor.data.readers.corpora import FORMATS, read_corpus, read_documents

__all__ = [
    "FORMATS",
    "Corpus",
    "Documents",
    "Summary",
    "TextPreparation",
    "align",
    "as_corpus",
    "document_tokens",
    "read_corpus",
    "read_documents",
]
