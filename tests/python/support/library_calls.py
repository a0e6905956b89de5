"""Calls of other libraries' functions, for fuse_libraries.py.

Each is a module with calls of its functions. `t(...)` makes a random tensor of that shape, `a(...)`
a random array, and `image(...)` and `pixels(...)` a tensor and an array of bytes.
"""

_ROPE = "t(2, 4, 6, 8), t(2, 2, 6, 8), t(2, 6, 8), t(2, 6, 8)"

_OF_MODELS = {
    "llama": f"rotate_half(t(2, 4, 6, 8)); repeat_kv(t(2, 2, 6, 8), 3); "
    f"apply_rotary_pos_emb({_ROPE}); LlamaRMSNorm(8)(t(2, 6, 8))",
    "cohere": f"rotate_half(t(2, 4, 6, 8)); apply_rotary_pos_emb({_ROPE})",
    "glm": f"rotate_half(t(2, 4, 6, 8)); apply_rotary_pos_emb({_ROPE})",
    "gpt_neox": "apply_rotary_pos_emb(t(2, 4, 6, 8), t(2, 4, 6, 8), t(2, 6, 4), t(2, 6, 4))",
    "gptj": "rotate_every_two(t(2, 6, 4, 8)); "
    "apply_rotary_pos_emb(t(2, 6, 4, 8), t(2, 6, 4), t(2, 6, 4))",
    "qwen2_vl": "apply_rotary_pos_emb_vision(t(6, 4, 8), t(6, 4, 8), t(6, 8), t(6, 8))",
    "swin": "window_partition(t(2, 8, 8, 3), 4); window_reverse(t(8, 4, 4, 3), 4, 8, 8)",
    "vitdet": "window_partition(t(2, 7, 7, 3), 4); "
    "window_unpartition(t(8, 4, 4, 3), 4, (8, 8), (7, 7)); get_rel_pos(4, 4, t(7, 8))",
    "bart": "shift_tokens_right(image(2, 7).long(), 1, 2)",
    "mbart": "shift_tokens_right(image(2, 7).long(), 1)",
    "longt5": "_pad_to_multiple(t(2, 7, 3), 4, 1); _split_into_blocks(t(2, 7, 3), 4, 1); "
    "_concatenate_3_blocks(t(2, 3, 4, 5), 1, 2)",
    "mamba2": "pad_tensor_by_size(t(2, 7, 3), 1); reshape_into_chunks(t(2, 7, 3), 1, 4); "
    "segment_sum(t(2, 3, 4))",
    "bloom": "bloom_gelu_forward(t(4, 8)); dropout_add(t(4, 8), t(4, 8), 0.5, True); "
    "GeLUFunction.apply(t(4, 8))",
    "clip": "_get_vector_norm(t(4, 8))",
    "convnext": "ConvNextLayerNorm(3, data_format='channels_first')(t(2, 3, 4, 4))",
    "whisper": "shift_tokens_right(image(2, 7).long(), 1, 2)",
}

CALLS = {
    **{f"transformers.models.{name}.modeling_{name}": calls for name, calls in _OF_MODELS.items()},
    "transformers.activations": """
        NewGELUActivation()(t(4, 8)); QuickGELUActivation()(t(4, 8)); FastGELUActivation()(t(4, 8))
        ReLUSquaredActivation()(t(4, 8))""",
    "transformers.image_transforms": """
        to_channel_dimension_format(a(8, 9, 3), "channels_first"); rescale(pixels(8, 9, 3), 1 / 255)
        normalize(a(8, 9, 3), [0.5] * 3, [0.2] * 3); center_crop(a(8, 9, 3), (4, 12))
        pad(a(8, 9, 3), 2, "reflect"); flip_channel_order(a(8, 9, 3))
        resize(pixels(8, 9, 3), (4, 4))
        center_to_corners_format(t(5, 4)); corners_to_center_format(a(5, 4))
        rgb_to_id(pixels(8, 9, 3)); id_to_rgb(pixels(8, 9).astype(int))""",
    "timm.layers": """
        SpaceToDepth()(t(2, 3, 8, 8)); DepthToSpace(2)(t(2, 8, 3, 3)); drop_path(t(4, 8), 0.5, True)
        pad_same(t(2, 3, 7, 7), (3, 3), (2, 2)); nchw_to(t(2, 3, 4, 4), Format.NLC)
        nhwc_to(t(2, 4, 4, 3), Format.NCHW); BlurPool2d(3)(t(2, 3, 8, 8))
        PatchEmbed(8, 4, 3, 6)(t(2, 3, 8, 8)); Mlp(8)(t(4, 8)); GluMlp(8, 8)(t(4, 8))
        SEModule(8)(t(2, 8, 4, 4)); LayerNorm2d(3)(t(2, 3, 4, 4)); PatchDropout()(t(2, 9, 4))
        apply_rot_embed(t(2, 6, 8), t(6, 8), t(6, 8)); apply_rot_embed_cat(t(2, 6, 8), t(6, 16))
        resample_abs_pos_embed(t(1, 17, 8), [3, 3]); adaptive_avgmax_pool2d(t(2, 3, 4, 4))
        drop_block_2d(t(2, 3, 8, 8), 0.2, 3); trunc_normal_(t(4, 8).detach())""",
    "timm.layers.pos_embed_sincos": "rot(t(2, 6, 8))",
    "timm.models.swin_transformer": """
        window_partition(t(2, 8, 8, 3), (4, 4)); window_reverse(t(8, 4, 4, 3), (4, 4), 8, 8)
        PatchMerging(4)(t(2, 7, 7, 4))
        SwinTransformerBlock(8, (8, 8), 2, None, 4, 2)(t(2, 8, 8, 8))""",
    "timm.models.maxxvit": """
        grid_partition(t(2, 8, 8, 3), [4, 4]); grid_reverse(t(8, 4, 4, 3), [4, 4], [8, 8])
        window_partition_nchw(t(2, 3, 8, 8), [4, 4])""",
    "timm.models.nest": "blockify(t(2, 8, 8, 3), 4); deblockify(t(2, 4, 16, 3), 4)",
    "timm.models.vision_transformer": """
        VisionTransformer(8, 4, num_classes=3, embed_dim=8, depth=2, num_heads=2)(t(2, 3, 8, 8))""",
    "timm.data.mixup": "one_hot(image(5).long() % 4, 4); Mixup()(t(4, 3, 8, 8).detach(), image(4))",
    "einops": """
        rearrange(t(2, 3, 4, 4), "b c (h p) w -> b (w h) (p c)", p=2)
        repeat(t(2, 3), "a b -> a (b 2)")
        reduce(t(2, 4), "a (b 2) -> a b", "mean"); pack([t(2, 3), t(2, 3, 4)], "a *")
        unpack(a(2, 7), [[3], [2, 2]], "a *"); einsum(a(2, 3), a(3, 4), "a b, b c -> a c")
        parse_shape(a(2, 3), "a b")""",
    "einops.array_api": """
        rearrange(a(2, 3, 4), "a b c -> c (b a)"); repeat(a(2, 3), "a b -> b 2 a")""",
    "torchvision.transforms.functional": """
        hflip(image(3, 8, 9)); vflip(image(3, 8, 9)); crop(image(3, 8, 9), -1, 2, 5, 9)
        center_crop(image(3, 8, 9), [4, 4]); five_crop(t(3, 8, 9), [4, 4])
        ten_crop(t(3, 8, 9), [4, 4])
        pad(t(3, 8, 9), [1, 2], 0, "reflect"); normalize(t(3, 8, 9), [0.5] * 3, [0.2] * 3)
        to_tensor(pixels(8, 9, 3)); convert_image_dtype(image(3, 8, 9)); invert(image(3, 8, 9))
        rgb_to_grayscale(image(3, 8, 9)); adjust_brightness(t(3, 8, 9), 1.2)
        resize(t(3, 8, 9), [4])
        erase(t(3, 8, 9), 1, 2, 3, 4, t(3, 3, 4)); rotate(t(3, 8, 9), 30)
        solarize(image(3, 8, 9), 99)
        gaussian_blur(t(3, 8, 9), [3, 3]); adjust_hue(image(3, 8, 9), 0.1)""",
    "torchvision.transforms.v2": """
        RandomHorizontalFlip()(image(3, 8, 9)); RandomCrop(8, 2)(image(3, 8, 9))
        RandomChannelPermutation()(image(3, 8, 9)); RandomErasing(1)(t(3, 8, 9))
        Compose([RandomResizedCrop(4), ToDtype(torch.float32, True)])(image(3, 8, 9))
        ToImage()(pixels(8, 9, 3)); ColorJitter(0.5, 0.5)(image(3, 8, 9))""",
    "torchvision.ops": """
        box_convert(t(5, 4), "xyxy", "cxcywh"); box_area(t(5, 4)); box_iou(t(5, 4), t(3, 4))
        clip_boxes_to_image(t(5, 4), (1, 1)); nms(t(5, 4), t(5), 0.5); Permute([1, 0])(t(5, 4))""",
    "torchvision.models.shufflenetv2": "channel_shuffle(t(2, 6, 3, 3), 2)",
    "torchvision.models.swin_transformer": "_patch_merging_pad(t(2, 7, 7, 3))",
    "torchvision.utils": "make_grid(t(5, 3, 4, 4), 3)",
    "torch.nn.utils.rnn": "pad_sequence([t(3, 2), t(5, 2)]); pack_sequence([t(5, 2), t(3, 2)])",
    "scipy.ndimage": """
        gaussian_filter(a(8, 9), 1); shift(a(8, 9), 1.5); laplace(a(8, 9)); zoom(a(8, 9), 2)
        label(a(8, 9) > 0.5); uniform_filter(a(8, 9), 3, a(8, 9))""",
    "scipy.signal": """
        fftconvolve(a(8, 9), a(3, 3)); detrend(a(8, 9)); lfilter([1, 2], [1, 0.5], a(9))
        resample(a(16), 8); welch(a(64), nperseg=16)""",
    "scipy.signal._arraytools": "odd_ext(a(3, 9), 2); even_ext(a(3, 9), 2); const_ext(a(3, 9), 2)",
    "scipy.linalg": """
        toeplitz(a(4), a(5)); circulant(a(4)); block_diag(a(2, 3), a(3, 2)); solve(a(4, 4), a(4))
        lu_factor(a(4, 4).T, overwrite_a=True); expm(a(4, 4))""",
    "scipy.special": "softmax(a(4, 5), 1); logsumexp(a(4, 5), 1); expit(a(4, 5))",
    "scipy.fft": "dct(a(4, 8)); rfft2(a(4, 8)); fftshift(a(4, 8))",
    "scipy.integrate": "cumulative_trapezoid(a(4, 9)); simpson(a(4, 9))",
    "scipy.stats": "zscore(a(4, 9)); rankdata(a(9))",
    "scipy.sparse": "csr_array(a(4, 5))",
    "skimage.util": """
        view_as_blocks(a(8, 8), (4, 4)); view_as_windows(a(8, 8), 3); crop(a(8, 8), 2)
        montage(a(4, 3, 3)); img_as_float(pixels(8, 9)); invert(pixels(8, 9))""",
    "skimage.color": "rgb2gray(a(8, 9, 3)); gray2rgb(a(8, 9)); rgb2hsv(a(8, 9, 3))",
    "numpy": """
        diff(a(4, 9), 2); gradient(a(4, 9)); kron(a(2, 3), a(3, 2)); cross(a(4, 3), a(4, 3))
        tril(a(4, 4)); meshgrid(a(3), a(4)); cov(a(3, 9)); percentile(a(4, 9), 30, 1); unwrap(a(9))
        trapezoid(a(4, 9)); resize(a(4, 5), (3, 9)); rollaxis(a(2, 3, 4), 2); trim_zeros(a(9))
        apply_along_axis(sorted, 1, a(4, 5)); fill_diagonal(a(4, 4), 0)
        broadcast_arrays(a(4, 1), a(5))
        polyval(a(3), a(9)); unique(pixels(40) % 7, return_counts=True)
        isclose(a(9), a(9), 0.5)""",
    "astropy.units": "Quantity(a(4), 'km')",
    "astropy.nddata": "block_reduce(a(8, 8), 2); block_replicate(a(4, 4), 2)",
}

# These give an argument to C code that takes only a true NumPy array, so fused they raise an error.
NEED_TRUE_ARRAYS = ("torchvision.transforms.v2.ToImage(", "scipy.ndimage.label(")
