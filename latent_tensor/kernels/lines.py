"""Cut lines of text into whole numbers and a last field."""

import numpy as np

from latent_tensor.kernels.runtime import kernel

_NEWLINE, _TAB, _SPACE, _HASH, _PERCENT, _ZERO = b"\n\t #%0"
_MOST_DIGITS = 18  # always fit an int64


@kernel
def cut_lines(
    text: np.ndarray,
    separator: int,
    width: int,
    indices: np.ndarray,
    ends: np.ndarray,
    spelt: np.ndarray,
) -> int:
    """Count the lines of `width` fields, or give -1 at any other that is not blank or a comment.

    The bytes of `text` end in a newline. A line's first fields are plain digits, and go into a
    column of `indices`, (order, lines). Any last field is added to `spelt`, up to `ends[line + 1]`.
    """
    at, line, field, filled, ends[0] = 0, 0, 0, 0, 0
    while at < len(text):
        byte = text[at]
        if byte == _NEWLINE:
            if field:
                if field != width:
                    return -1
                line += 1
                ends[line], field = filled, 0
            at += 1
        elif byte in (_SPACE, _TAB) or byte == separator:
            at += 1
        elif byte in (_HASH, _PERCENT):
            while text[at] != _NEWLINE:
                at += 1
        elif field < len(indices):
            first, number = at, 0
            while _ZERO <= byte <= _ZERO + 9:
                number = 10 * number + (byte - _ZERO)
                at += 1
                byte = text[np.uint64(at)]
            if (byte > _PERCENT and byte != separator) or not 0 < at - first <= _MOST_DIGITS:
                return -1
            indices[field, line] = number
            field += 1
        elif field < width and byte > _PERCENT:
            while byte > _PERCENT and byte != separator:
                spelt[np.uint64(filled)] = byte
                filled += 1
                at += 1
                byte = text[np.uint64(at)]
            field += 1
        else:
            return -1
    return line
