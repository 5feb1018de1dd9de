import numpy as np
import pytest

import latent_tensor as lt

pytestmark = pytest.mark.usefixtures("no_window")


def test_atoms_are_drawn_as_images_in_order_or_as_rows():
    model = lt.SparseCoding(7, 2).fit(lt.datasets.make_sparse_codes(500, 36, 7, 2).data)
    atoms = model.components_ / abs(model.components_).max(axis=1, keepdims=True)

    def drawn(*shape, **options):
        return lt.plots.atoms(model, shape or None, **options).images[0].get_array()

    np.testing.assert_allclose(drawn()[7:13, 14:], (atoms[5].reshape(6, 6) + 1) / 2)
    np.testing.assert_allclose(drawn(3, 4, 3)[:3, 5:9], (atoms[1].reshape(3, 4, 3) + 1) / 2)
    np.testing.assert_allclose(drawn(36, n_atoms=4), atoms[:4])
    with pytest.raises(ValueError, match="36 cells"):
        drawn(5, 5)
