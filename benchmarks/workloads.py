"""The named cases. Their shapes follow well-known models and solvers; they were not traced."""

from .case import Case, Group, Input

U8, I8, I16 = "uint8", "int8", "int16"
F16, BF16, F32, F64 = "float16", "bfloat16", "float32", "float64"


def _case(group: Group, name: str, origin: str, expression: str, **inputs: Input) -> Case:
    return Case(name, group, origin, expression, inputs)


# fmt: off
_MODELS = [
    _case("single", "cat_grad_bucket", "Gradients into one bucket, for data-parallel training",
          "np.concatenate(xs, 0)", xs=Input(F32, (1024,), count=2048)),
    _case("single", "cat_kv_append", "Appending one token to a KV cache of 8 heads",
          "np.concatenate([a, b], 2)",
          a=Input(F16, (1, 8, 4095, 128)), b=Input(F16, (1, 8, 1, 128))),
    _case("single", "cat_unet_nchw", "A U-Net's skip connection, channels first",
          "np.concatenate([a, b], 1)",
          a=Input(F32, (2, 64, 256, 256)), b=Input(F32, (2, 64, 256, 256))),
    _case("single", "cat_densenet_nhwc", "A DenseNet layer's 32 new channels, channels last",
          "np.concatenate([a, b], 3)",
          a=Input(F32, (4, 56, 56, 128)), b=Input(F32, (4, 56, 56, 32))),
    _case("single", "cat_xyz_rgb", "Position and colour of a point cloud",
          "np.concatenate([a, b], 1)", a=Input(F32, (262144, 3)), b=Input(F32, (262144, 3))),
    _case("single", "cat_mla", "The two parts of a query in latent attention",
          "np.concatenate([a, b], 3)",
          a=Input(BF16, (1, 512, 128, 128)), b=Input(BF16, (1, 512, 128, 64))),
    _case("single", "cat_dlrm", "A recommender's 27 feature vectors",
          "np.concatenate(xs, 1)", xs=Input(F32, (2048, 16), count=27)),
    _case("single", "stack_planes_u8", "Three planes of a 1080p frame to packed RGB",
          "np.stack(xs, -1)", xs=Input(U8, (1080, 1920), count=3)),
    _case("single", "slice_qkv", "The keys out of a joint QKV projection",
          "x[..., 768:1536]", x=Input(F32, (4, 512, 2304))),
    _case("single", "slice_rgba_rgb", "A 1080p frame without its alpha",
          "x[..., :3]", x=Input(U8, (1080, 1920, 4))),
    _case("single", "slice_narrow_cols", "The boxes out of a detector's 85 columns",
          "x[..., :4]", x=Input(F32, (4, 25200, 85))),
    _case("single", "slice_step2", "Every second sample",
          "x[:, ::2]", x=Input(F32, (1024, 2048))),
    _case("single", "pad_wrap3d_small", "One ghost cell around a small periodic block",
          "np.pad(x, 1, 'wrap')", x=Input(F64, (32, 32, 32))),
    _case("single", "pad_wrap3d_mid", "Two ghost cells around five flow fields",
          "np.pad(x, ((0, 0), (2, 2), (2, 2), (2, 2)), 'wrap')", x=Input(F32, (5, 64, 64, 64))),
    _case("single", "pad_wrap3d_big", "Three ghost cells around a turbulence box",
          "np.pad(x, 3, 'wrap')", x=Input(F32, (400, 400, 400))),
    _case("single", "pad_wrap2d_weather", "A circular convolution on a global weather grid",
          "np.pad(x, ((0, 0), (0, 0), (2, 2), (2, 2)), 'wrap')", x=Input(F32, (1, 69, 128, 256))),
    _case("single", "pad_reflect_stft", "Centring the STFT of 30 s audio clips",
          "np.pad(x, ((0, 0), (200, 200)), 'reflect')", x=Input(F32, (8, 480000))),
    _case("single", "pad_reflect_nhwc_u8", "A mirrored border for augmenting images",
          "np.pad(x, ((0, 0), (16, 16), (16, 16), (0, 0)), 'reflect')",
          x=Input(U8, (16, 224, 224, 3))),
    _case("single", "pad_const_nchw", "The zeros around a 3 x 3 convolution's input",
          "np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))", x=Input(F32, (8, 64, 56, 56))),
    _case("single", "neg_f32", "A large weight gradient's descent direction",
          "-x", x=Input(F32, (4096, 4096))),
    _case("single", "neg_bf16", "Reversing a gradient",
          "-x", x=Input(BF16, (1024, 4096))),
    _case("single", "neg_f16", "Reversing a gradient",
          "-x", x=Input(F16, (1024, 4096))),
    _case("single", "neg_i8", "Negating quantised weights",
          "-x", x=Input(I8, (1024, 4096))),
    _case("single", "tiny_cat", "A policy's observation and goal",
          "np.concatenate([a, b], 1)", a=Input(F32, (1, 192)), b=Input(F32, (1, 64))),
    _case("single", "tiny_pad", "A border around a game board",
          "np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))", x=Input(F32, (1, 3, 8, 8))),
    _case("single", "tiny_slice", "One of an LSTM's four gates",
          "x[:, 64:128]", x=Input(F32, (4, 256))),
    _case("chain", "rope_half_f32", "Rotary embedding of a prompt",
          "np.concatenate([-x[..., 64:], x[..., :64]], -1)", x=Input(F32, (1, 32, 512, 128))),
    _case("chain", "rope_half_bf16", "Rotary embedding of a prompt",
          "np.concatenate([-x[..., 64:], x[..., :64]], -1)", x=Input(BF16, (1, 32, 2048, 128))),
    _case("chain", "tiny_rope_decode", "Rotary embedding of one token",
          "np.concatenate([-x[..., 64:], x[..., :64]], -1)", x=Input(F32, (1, 8, 1, 128))),
    _case("chain", "rope_interleaved", "Rotary embedding of neighbouring pairs",
          "np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)",
          x=Input(F32, (1, 1024, 16, 64))),
    _case("chain", "swin_roll_window", "Swin's shift and partition into 7 x 7 windows",
          "np.roll(x, (-3, -3), (1, 2)).reshape(x.shape[0], 8, 7, 8, 7, 96)"
          ".transpose(0, 1, 3, 2, 4, 5).reshape(x.shape[0] * 64, 7, 7, 96)",
          x=Input(F32, (8, 56, 56, 96))),
    _case("chain", "geocyclic_pad", "Padding a globe: over the poles, and around in longitude",
          "np.pad(np.concatenate([np.roll(x[:, :, 2::-1], 180, 3), x, "
          "np.roll(x[:, :, :-4:-1], 180, 3)], 2), ((0, 0), (0, 0), (0, 0), (3, 3)), 'wrap')",
          x=Input(F32, (1, 64, 180, 360))),
    _case("chain", "yolo_focus", "YOLO's space-to-depth stem",
          "np.concatenate([x[..., ::2, ::2], x[..., 1::2, ::2], "
          "x[..., ::2, 1::2], x[..., 1::2, 1::2]], 1)",
          x=Input(F32, (1, 3, 640, 640))),
    _case("chain", "augment_u8_to_chw", "A loader's crop, flip, pad, transpose and cast",
          "np.pad(x[:, 16:240, 16:240][:, :, ::-1], ((0, 0), (4, 4), (4, 4), (0, 0)))"
          ".transpose(0, 3, 1, 2).astype(np.float32, order='C')",
          x=Input(U8, (16, 256, 256, 3))),
    _case("chain", "repeat_kv", "Sharing 8 KV heads among 32 query heads",
          "np.broadcast_to(x[:, :, None], (x.shape[0], 8, 4, 4096, 128))"
          ".reshape(x.shape[0], 32, 4096, 128)",
          x=Input(BF16, (1, 8, 4096, 128))),
    _case("chain", "kv_sliding_window", "Sliding a KV cache by one token",
          "np.concatenate([a[:, :, 1:], b], 2)",
          a=Input(F16, (1, 8, 4096, 128)), b=Input(F16, (1, 8, 1, 128))),
]
# fmt: on

_TRANSPOSES = [
    _case("transpose", f"{name}_{suffix}", origin, f"x.transpose{axes}", x=Input(dtype, shape))
    for name, origin, shape, axes in [
        ("square", "A matrix whose sides are a power of two", (2048, 2048), (1, 0)),
        ("odd_sides", "A matrix with odd sides", (1531, 2039), (1, 0)),
        ("nchw_to_nhwc", "Feature maps to channels last", (8, 96, 56, 56), (0, 2, 3, 1)),
        ("nhwc_to_nchw", "Feature maps to channels first", (8, 56, 56, 96), (0, 3, 1, 2)),
        ("head_split", "Attention heads in front of tokens", (4, 512, 16, 64), (0, 2, 1, 3)),
    ]
    for suffix, dtype in [("u8", U8), ("f16", F16), ("f32", F32)]
]

WORKLOADS = _MODELS + _TRANSPOSES

# fmt: off
CONVERTED_TRANSPOSES = [
    _case("converted", "nhwc_as_f16", "Feature maps to channels last, at half the size",
          "x.transpose(0, 2, 3, 1).astype('float16', order='C')", x=Input(F32, (8, 96, 56, 56))),
    _case("converted", "nchw_from_f16", "The way back",
          "x.transpose(0, 3, 1, 2).astype('float32', order='C')", x=Input(F16, (8, 56, 56, 96))),
    _case("converted", "transpose_step2", "Every other column, as rows",
          "x[:, ::2].transpose(1, 0)", x=Input(F32, (1200, 2400))),
    _case("converted", "transpose_neg_i16", "The same of integers, negated",
          "(-x[:, ::2]).transpose(1, 0)", x=Input(I16, (1600, 3000))),
    _case("converted", "transpose_neg", "The transpose of an antisymmetric matrix",
          "(-x).transpose(1, 0)", x=Input(F32, (1200, 1200))),
    _case("converted", "transpose_as_f32", "A Fortran solver's field, for a network",
          "x.transpose(1, 0).astype('float32', order='C')", x=Input(F64, (720, 1440))),
    _case("converted", "square_as_f16", "A weight matrix, transposed and halved",
          "x.transpose(1, 0).astype('float16', order='C')", x=Input(F32, (2048, 2048))),
]
# fmt: on
