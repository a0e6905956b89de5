"""Cases on images, which OpenCV runs too."""

from .case import Case, Input

_CHW = ".transpose(2, 0, 1).astype(np.float32, order='C')"
_BORDER = "((16, 16), (16, 16), (0, 0))"
_SIDES = {"224": (224, 224), "vga": (480, 640), "1080p": (1080, 1920)}


def _moves(size: str) -> list[Case]:
    """OpenCV's code writes to `out`, or allocates if that is None."""
    rgb, floats = Input("uint8", (*_SIDES[size], 3)), Input("float32", (*_SIDES[size], 3))
    planes = Input("uint8", _SIDES[size], count=3)
    border = "cv2.copyMakeBorder(x, 16, 16, 16, 16, cv2.BORDER_{}, out)"
    # fmt: off
    rows = [
        ("rgb_transpose", "Swapping rows and columns", "x.transpose(1, 0, 2)",
         "cv2.transpose(x, out)", rgb),
        ("rgb_rot90", "Turning a photograph upright", "x[:, ::-1].transpose(1, 0, 2)",
         "cv2.rotate(x, cv2.ROTATE_90_COUNTERCLOCKWISE, out)", rgb),
        ("rgb_mirror", "A random flip", "x[:, ::-1]", "cv2.flip(x, 1, out)", rgb),
        ("f32_mirror", "A random flip after the cast", "x[:, ::-1]", "cv2.flip(x, 1, out)", floats),
        ("rgb_to_bgr", "OpenCV's order of channels", "x[:, :, ::-1]",
         "cv2.cvtColor(x, cv2.COLOR_RGB2BGR, out)", rgb),
        ("rgb_merge", "Planes to pixels", "np.stack(x, -1)", "cv2.merge(x, out)", planes),
        ("rgb_reflect", "A mirrored border", f"np.pad(x, {_BORDER}, 'reflect')",
         border.format("REFLECT_101"), rgb),
        ("rgb_letterbox", "A black border", f"np.pad(x, {_BORDER})",
         border.format("CONSTANT"), rgb),
    ]
    # fmt: on
    return [
        Case(f"{name}_{size}", "image", origin, expression, {"x": x}, opencv)
        for name, origin, expression, opencv, x in rows
    ]


def _loads(size: str) -> list[Case]:
    x = {"x": Input("uint8", (*_SIDES[size], 3))}
    augmented = "np.pad(x[4:-4, 4:-4][:, ::-1], ((4, 4), (4, 4), (0, 0)))"
    return [
        Case(f"to_chw_{size}", "image", "Pixels to a network's input", f"x{_CHW}", x),
        Case(
            f"augment_{size}", "image", "The same after a crop, flip and pad", augmented + _CHW, x
        ),
    ]


IMAGES = [
    *(case for size in ("vga", "1080p") for case in _moves(size)),
    *(case for size in _SIDES for case in _loads(size)),
]
