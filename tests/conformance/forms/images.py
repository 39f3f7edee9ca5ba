"""Textures and surfaces. Each form has an object of its own, which images.c makes."""

import struct
from dataclasses import dataclass, replace
from itertools import cycle, product
from math import prod

from operands import FLOATS, KINDS, Kind, between, interval, random_float, random_rows

from .form import Form, family, titled, tolerance, vector

IMAGES_HEADER = (
    "# kernel surface resource format channels texel-bytes width height depth array-flags levels "
    "addressing*3 filter level-filter flags bias min-level max-level border*4 texel-offset\n"
)

# The driver's numbers.
FORMATS = {"u8": 1, "u16": 2, "u32": 3, "s8": 8, "s16": 9, "s32": 10, "f16": 16, "f32": 32}
RESOURCES = ("array", "mipmaps", "linear", "pitched")
ADDRESSING = ("wrap", "clamp", "mirror", "border")
ARRAY_FLAGS = {"layered": 1, "surface": 2, "cubemap": 4, "gather": 8}
SAMPLER_FLAGS = {"integer": 1, "normalized": 2, "srgb": 0x10, "exact": 0x20, "seamless": 0x40}

# geometry: (width, height, depth), array flags
GEOMETRIES = {
    "1d": ((13, 0, 0), ()),
    "2d": ((13, 6, 0), ()),
    "3d": ((5, 6, 3), ()),
    "a1d": ((13, 0, 3), ("layered",)),
    "a2d": ((5, 6, 3), ("layered",)),
    "cube": ((6, 6, 6), ("cubemap",)),
    "acube": ((4, 4, 12), ("cubemap", "layered")),
}


@dataclass(frozen=True)
class Image:
    geometry: str = "2d"
    format: str = "f32"
    channels: int = 1
    resource: str = "array"
    levels: int = 1
    addressing: tuple = ("clamp",) * 3
    flags: tuple = ()  # keys of ARRAY_FLAGS and SAMPLER_FLAGS, "linear" and "trilinear"
    level_range: tuple = (0, 0, 0)  # bias, lowest, highest
    border: tuple = (0.0,) * 4
    extent: tuple = ()
    texels: object = None  # (rng, level, index, channel) -> bits; random values by default

    def size(self):
        return self.extent or GEOMETRIES[self.geometry][0]

    def channel_bytes(self):
        return int(self.format[1:]) // 8

    def name(self):
        modes = self.addressing if len(set(self.addressing)) > 1 else self.addressing[:1]
        words = [f"{self.format}x{self.channels}", self.resource, *modes, *self.flags]
        words += ["x".join(map(str, self.extent))] * bool(self.extent) + ["coloured"] * any(
            self.border
        )
        words += ["levels {} {} {}".format(*self.level_range)] * (self.levels > 1)
        return " ".join(words)

    def texel_key(self):
        return (
            self.geometry,
            self.size(),
            self.format,
            self.channels,
            self.levels,
            getattr(self.texels, "__name__", ""),
        )

    def texel_data(self, rng):
        def draw(rng, *_):
            if self.format[0] == "f":
                return random_float(rng, FLOATS[self.format], -6, 6)
            top = 1 << 8 * self.channel_bytes()
            return (
                rng.choice((0, top - 1, top // 2, top // 2 - 1))
                if rng.random() < 0.2
                else rng.randrange(top)
            )

        data = bytearray()
        for level in range(self.levels):
            shifts = (level, level, level if self.geometry == "3d" else 0)
            count = prod(
                max(extent >> shift, 1) for extent, shift in zip(self.size(), shifts, strict=False)
            )
            for index, channel in product(range(count), range(self.channels)):
                data += (self.texels or draw)(rng, level, index, channel).to_bytes(
                    self.channel_bytes(), "little"
                )
        return data

    def description(self):
        flags = self.flags + GEOMETRIES[self.geometry][1]
        border = [
            int(x) if "integer" in flags else struct.unpack("I", struct.pack("f", x))[0]
            for x in self.border
        ]
        fields = [
            int("surface" in flags),
            RESOURCES.index(self.resource),
            FORMATS[self.format],
            self.channels,
            self.channels * self.channel_bytes(),
            *self.size(),
            sum(ARRAY_FLAGS.get(f, 0) for f in flags),
            self.levels,
            *map(ADDRESSING.index, self.addressing),
            int("linear" in flags),
            int("trilinear" in flags),
            sum(SAMPLER_FLAGS.get(f, 0) for f in flags),
            *self.level_range,
            *border,
        ]
        return " ".join(map(str, fields))


def coordinate(low, high, grid):
    """Floats in [low, high]: often on or beside a multiple of 1/grid, and now and then wild."""
    f32 = FLOATS["f32"]

    def draw(rng):
        style, value = rng.random(), rng.uniform(low, high)
        if style < 0.03:
            return rng.choice(
                (
                    *KINDS["f32"].core,
                    f32.nearest(1000000.0 * value),
                    f32.nearest(10000000000.0 * value),
                )
            )
        if style < 0.3:
            return f32.step(f32.nearest(round(value * grid) / grid), rng.choice((-1, 0, 0, 1)))
        return f32.nearest(value)

    return Kind(4, draw)


KINDS.update(
    {
        "texel place": coordinate(-3, 15, 2),
        "unit place": coordinate(-1.5, 2.5, 12),
        "direction": coordinate(-1, 1, 2),
        "level": coordinate(-1, 4, 2),
        "slope": coordinate(-0.5, 0.5, 16),
        "tame slope": interval(FLOATS["f32"], 0.5),
        "texel index": between(-3, 15),
        "layer": between(-1, 3),
        "level index": between(-1, 4),
    }
)


def place(image, by_index):
    """The kinds of the coordinates, and their vector."""
    geometry = image.geometry
    kind = (
        "texel index"
        if by_index
        else "unit place"
        if "normalized" in image.flags
        else "texel place"
    )
    kinds = ["direction"] * 3 if "cube" in geometry else [kind] * int(geometry[-2])
    kinds = ["layer"] * (geometry[0] == "a") + kinds
    return kinds, padded(0, len(kinds))


def padded(first, count):
    """A vector of operands; three become four."""
    return vector("a", count, first).replace("}", f", %a{first + 2}}}" if count == 3 else "}")


def fetch(image, name="tex", by_index=False, offset=False, threads=64):
    result = f"{image.format[0]}32" if "integer" in image.flags else "f32"
    opcode = f"{name}.{image.geometry}.v4.{result}.{'s32' if by_index else 'f32'}"
    ins, coordinates = place(image, by_index)
    operands = f"{vector('d', 4)}, [%x9, {coordinates}]"
    axes = 3 if "cube" in image.geometry else int(image.geometry[-2])
    if name == "tex.level":
        operands += f", %a{len(ins)}"
        ins = [*ins, "level index" if by_index else "level"]
    if name == "tex.grad":
        operands += f", {padded(len(ins), axes)}, {padded(len(ins) + axes, axes)}"
        ins = ins + ["slope"] * 2 * axes
    if offset:
        operands += ", " + {1: "{-3}", 2: "{2, -1}", 3: "{1, -2, 1, 0}"}[axes]
    return Form(
        titled(opcode, image.name() + " offset" * offset),
        [f"{opcode} {operands}"],
        ins,
        ["b32"] * 4,
        threads,
        rows=random_rows,
        image=image,
    )


def plain_fetches():
    filters, scales = ((), ("linear",)), ((), ("normalized",))
    for geometry, mode, linear, scale in product(
        ("1d", "2d", "3d", "a1d", "a2d"), ADDRESSING, filters, scales
    ):
        yield fetch(Image(geometry, addressing=(mode,) * 3, flags=linear + scale))
    for linear in filters:
        yield fetch(
            Image("3d", addressing=("mirror", "border", "wrap"), flags=(*linear, "normalized"))
        )
        yield fetch(Image(resource="pitched", channels=2, flags=linear))
        for geometry, seamless in product(("cube", "acube"), ((), ("seamless",))):
            yield fetch(Image(geometry, flags=linear + seamless + ("normalized",)))
        yield fetch(Image("cube", addressing=("wrap",) * 3, flags=(*linear, "normalized")))
        yield fetch(Image(format="u8", channels=4, flags=(*linear, "srgb")))
        for geometry in ("1d", "2d", "3d"):
            yield fetch(Image(geometry, flags=linear), offset=True)
    for t, channels in product(FORMATS, (1, 2, 4)):
        integer = ("integer",) * (t[0] != "f")
        yield fetch(Image("1d", t, channels, "linear", flags=integer), by_index=True, threads=32)
        coloured = Image(
            "2d", t, channels, addressing=("border",) * 3, border=(0.3, 1.0, -0.6, 300.0)
        )
        yield fetch(
            replace(
                coloured, flags=integer, border=(3, 70000, 0, 200) if integer else coloured.border
            )
        )
        for linear in filters if t[1:] != "32" and integer else filters[1:] if not integer else ():
            yield fetch(replace(coloured, flags=linear))
    for geometry, mode in product(("1d", "2d", "3d", "a2d"), ("clamp", "border", "wrap")):
        yield fetch(Image(geometry, addressing=(mode,) * 3), by_index=True, threads=32)


def mipmap_fetches():
    filters = (
        (),
        ("linear",),
        ("trilinear",),
        ("linear", "trilinear"),
        ("linear", "trilinear", "exact"),
    )
    extents = {
        "1d": (19, 0, 0),
        "2d": (16, 10, 0),
        "3d": (8, 6, 4),
        "a2d": (8, 8, 3),
        "cube": (8, 8, 6),
    }
    for (geometry, extent), flags in product(extents.items(), filters):
        image = Image(
            geometry,
            resource="mipmaps",
            levels=4,
            flags=(*flags, "normalized"),
            extent=extent,
            addressing=("wrap",) * 3,
            level_range=(0, 0, 3),
        )
        yield fetch(image, "tex.level")
        if geometry in ("1d", "2d"):
            for name in ("tex", "tex.level"):
                yield fetch(replace(image, level_range=(0.7, 0.5, 2.25)), name)


def unusual_fetches():
    linear = ("linear", "normalized")
    colour = (0.5021, 0.777, -0.41, 0.0489)
    for t in ("u8", "s8", "u16", "s16"):
        yield fetch(Image("2d", t, 4, addressing=("border",) * 3, border=colour, flags=linear))
    for channels, geometry in ((2, "2d"), (4, "3d")):
        yield fetch(Image(geometry, "u8", channels, flags=("linear", "srgb")))
    yield fetch(Image("2d", "u8", addressing=("wrap",) * 3, flags=linear, extent=(9000, 1, 0)))
    mipmaps = Image(resource="mipmaps", levels=3, flags=("normalized",), level_range=(0, 0, 2))
    yield fetch(mipmaps, "tex.level", by_index=True)
    for geometry in ("a2d", "cube"):
        yield fetch(Image(geometry, "f32", 4, flags=("normalized",)), "tld4.g")
    for geometry, query in product(GEOMETRIES, ("height", "depth")):
        yield Form(
            f"txq.{query}.b32 [{geometry}]",
            [f"txq.{query}.b32 %d0, [%x9]"],
            ["b32"],
            ["b32"],
            1,
            image=Image(geometry),
        )


@family
def texture():
    yield from plain_fetches()
    yield from mipmap_fetches()
    yield from unusual_fetches()
    for (component, mode), (t, flags) in product(
        zip("rgba", ADDRESSING, strict=False),
        (("f32", ()), ("u8", ("normalized",)), ("s16", ("integer",))),
    ):
        yield fetch(
            Image("2d", t, 4, addressing=(mode,) * 3, flags=(*flags, "gather")),
            f"tld4.{component}",
        )
    image = Image("3d", resource="mipmaps", levels=3, flags=("normalized",), level_range=(0, 0, 2))
    for opcode in (
        "txq.width",
        "txq.height",
        "txq.depth",
        "txq.level.width",
    ):
        body = [f"{opcode}.b32 %d0, [%x9]" + ", 1" * ("level." in opcode)]
        yield Form(f"{opcode}.b32", body, ["b32"], ["b32"], 1, image=image)


@family
def texture_gradient():
    """Each level holds its own number, so the result is the level that the gradients choose."""

    def level_number(_rng, level, *_):
        return FLOATS["f32"].nearest(level)

    extents = {"1d": (32, 0, 0), "2d": (32, 16, 0), "a2d": (16, 16, 3), "3d": (32, 16, 8)}
    for geometry, extent in extents.items():
        image = Image(
            geometry,
            resource="mipmaps",
            levels=5,
            flags=("trilinear", "normalized"),
            extent=extent,
            level_range=(0, 0, 4),
            texels=level_number,
        )
        form = fetch(image, "tex.grad", threads=256)
        axes = int(geometry[-2])
        form.ins[-3 * axes :] = ["tame slope"] * 3 * axes
        yield replace(form, check=tolerance("approx", "f32", absolute=-3 if axes == 3 else -6))


def surface_access(geometry, shape, clamp):
    """Thread t stores at a texel of its own, or past the edge; all then load from anywhere."""
    length, bits = (int(shape[1]), int(shape[4:])) if shape[0] == "v" else (1, int(shape[1:]))
    texel = length * bits // 8
    image = Image(
        geometry, f"u{min(32, 8 * texel)}", max(1, texel // 4), flags=("surface", "integer")
    )
    width, height, _ = image.size()
    kinds, coordinates = place(image, by_index=True)
    x, kind = f"%a{int(geometry[0] == 'a')}", f"b{max(bits, 16)}"
    own = {
        "1d": "{%r0}",
        "2d": "{%r0, %r1}",
        "3d": "{%r0, %r1, 1, 1}",
        "a1d": "{%r1, %r0}",
        "a2d": "{1, %r0, %r1, 0}",
    }
    rows = 1 if geometry == "1d" else (height or 3) + 1
    body = [
        f"rem.u32 %r0, %t, {width + 1}",
        f"mul.lo.u32 %r0, %r0, {texel}",
        f"div.u32 %r1, %t, {width + 1}",
        f"setp.lt.u32 %p0, %r1, {rows}",
        "and.b32 %r2, %t, 2",
        "setp.eq.and.u32 %p0, %r2, 0, %p0",
        f"@%p0 sust.b.{geometry}.{shape}.zero [%x9, {own[geometry]}], "
        + f"{vector('a', length, len(kinds))}",
        "membar.gl",
        "bar.sync 0",
        f"mul.lo.s32 {x}, {x}, {texel}",
        f"suld.b.{geometry}.cg.{shape}.{clamp} {vector('d', length)}, [%x9, {coordinates}]",
    ]
    return Form(
        f"suld.b.{geometry}.{shape}.{clamp} [after sust]",
        body,
        kinds + [kind] * length,
        [kind] * length,
        64,
        rows=random_rows,
        image=image,
    )


@family
def surface():
    shapes = cycle(
        (
            "b8",
            "b16",
            "b32",
            "b64",
            "v2.b8",
            "v4.b8",
            "v2.b16",
            "v4.b16",
            "v2.b32",
            "v4.b32",
            "v2.b64",
        )
    )
    for geometry, clamp in product(("1d", "2d", "3d", "a1d", "a2d"), ("zero", "clamp")):
        for _ in range(4):
            yield surface_access(geometry, next(shapes), clamp)
    image = Image("2d", "u32", flags=("surface", "integer"))
    for operation in ("add.2d.u32", "min.2d.s32", "max.2d.u32", "and.2d.b32", "or.2d.b32"):
        body = [
            "shl.b32 %a0, %a0, 2",
            f"sured.b.{operation}.clamp [%x9, {{%a0, %a1}}], %a2",
            "membar.gl",
            "bar.sync 0",
            "suld.b.2d.cg.b32.clamp {%d0}, [%x9, {%a0, %a1}]",
        ]
        yield Form(
            f"sured.b.{operation}.clamp",
            body,
            ["texel index"] * 2 + ["b32"],
            ["b32"],
            64,
            rows=random_rows,
            image=image,
        )
    for shape, count in (("b8", 1), ("v4.b32", 4)):
        body = [
            f"mul.lo.s32 %a0, %a0, {16 if count > 1 else 5}",
            f"suld.b.2d.{shape}.clamp {vector('d', count)}, [%x9, {{%a0, %a1}}]",
        ]
        yield Form(
            f"suld.b.2d.{shape}.clamp [other than a texel]",
            body,
            ["texel index"] * 2,
            ["b32" if count > 1 else "b16"] * count,
            64,
            rows=random_rows,
            image=image,
        )
    for query in ("width", "height", "depth"):
        yield Form(
            f"suq.{query}.b32",
            [f"suq.{query}.b32 %d0, [%x9]"],
            ["b32"],
            ["b32"],
            1,
            image=replace(image, geometry="3d"),
        )
