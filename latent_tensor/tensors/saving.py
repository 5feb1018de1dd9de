"""What a tensor's file holds: its format's own parts, its labels and the record of its fit."""

import latent_tensor.tensors as tensors
from latent_tensor.storage import Archive
from latent_tensor.tensors.format import Format
from latent_tensor.tensors.labels import as_labels

_LABELS = "labels/"  # before the names of the labels' arrays


def formats(*later: type[Format]) -> dict[str, type[Format]]:
    """The kinds that a file may hold: those that this package exports, and `later` layers' own."""
    exported = {name: getattr(tensors, name) for name in tensors.__all__}
    exported |= {kind.__name__: kind for kind in later}
    return {name: x for name, x in exported.items() if Format in getattr(x, "__mro__", ())[1:]}


def to_archive(tensor: Format, *later: type[Format]) -> Archive:
    """Everything that `from_archive` needs to give the tensor back."""
    known = formats(*later)
    kind = next((x.__name__ for x in type(tensor).__mro__ if x in known.values()), None)
    if kind is None:
        raise ValueError(
            f"A {type(tensor).__name__} cannot be saved, as lt.load would not know it."
        )
    parts, arrays = tensor._parts()
    arrays, labels = dict(arrays), None
    if tensor.labels is not None:
        from latent_tensor.storage.labels import store_labels  # which loads pandas

        labels = [store_labels(x, f"{_LABELS}{m}", arrays) for m, x in enumerate(tensor.labels)]
    record = {"history": [*map(float, tensor.history)], "converged": bool(tensor.converged)}
    return Archive(kind, {"parts": parts, "labels": labels, **record}, arrays)


def from_archive(archive: Archive, *later: type[Format]) -> Format:
    """The tensor in an archive, checked as one that a caller builds."""
    values, labels = archive.values, None
    parts = {name: x for name, x in archive.arrays.items() if not name.startswith(_LABELS)}
    tensor = formats(*later)[archive.kind]._from_parts(values["parts"], parts)
    if values["labels"] is not None:
        from latent_tensor.storage.labels import restore_labels

        labels = [restore_labels(stored, archive.arrays) for stored in values["labels"]]
    vars(tensor).update(
        labels=as_labels(labels, tensor.shape),
        history=tuple(map(float, values["history"])),
        converged=bool(values["converged"]),
    )
    return tensor
