"""A training loader: HWC uint8 images to a padded CHW float batch, in one pass for each image."""

import numpy as np
import restride as rs
from numpy.typing import NDArray

CROP, BORDER = 224, 4


@rs.fuse
def prepare(crop: NDArray[np.uint8]) -> NDArray[np.float32]:
    padded = np.pad(crop, ((BORDER, BORDER), (BORDER, BORDER), (0, 0)))
    return padded.transpose(2, 0, 1).astype(np.float32)


rng = np.random.default_rng(0)
images = rng.integers(0, 256, (8, 256, 256, 3), np.uint8)
batch = np.empty((len(images), 3, CROP + 2 * BORDER, CROP + 2 * BORDER), np.float32)

for image, slot in zip(images, batch, strict=True):
    # The random crop and mirror are a view, taken outside the fused function. Only its strides
    # matter to the plan, so two plans serve every image.
    top, left = rng.integers(0, 256 - CROP, 2)
    crop = image[top : top + CROP, left : left + CROP][:, :: rng.choice([1, -1])]
    prepare(crop, out=slot)

    assert np.array_equal(slot[:, BORDER:-BORDER, BORDER:-BORDER], np.moveaxis(crop, 2, 0))
    assert slot.sum(dtype=np.float64) == crop.sum()

print(prepare.plan(crop))
