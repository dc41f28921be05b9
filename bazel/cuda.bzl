"""Compiles CUDA with nvcc, and wraps the result in a C++ library."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":cc.bzl", "sluice_cc_library")

_CudaArchsInfo = provider("The value of --//bazel:cuda_archs.", fields = ["archs"])

def _cuda_archs_impl(ctx):
    archs = ctx.build_setting_value
    if not archs:
        fail("--//bazel:cuda_archs needs at least one architecture")
    for arch in archs:
        kind, _, number = arch.partition("_")
        if kind not in ("sm", "compute") or not number.rstrip("af").isdigit():
            fail("--//bazel:cuda_archs takes names such as sm_90 and compute_90, not " + repr(arch))
    define = 'SLUICE_CUDA_ARCHS="{}"'.format(",".join(archs))
    return [
        _CudaArchsInfo(archs = archs),
        CcInfo(compilation_context = cc_common.create_compilation_context(
            defines = depset([define]),
        )),
    ]

cuda_archs_flag = rule(
    implementation = _cuda_archs_impl,
    build_setting = config.string_list(flag = True),
)

def _number(arch):
    return int(arch.partition("_")[2].rstrip("af"))

def _with_simulated_arch(archs):
    """Adds the PTX that the simulator runs: the newest that an H100 can.

    nvcc makes that text on its way to the machine code, so it costs no time.
    """
    usable = sorted([arch for arch in archs if _number(arch) <= 90], key = _number)
    ptx = "compute_" + (usable[-1].partition("_")[2] if usable else "75")
    return archs if ptx in archs else archs + [ptx]

def _run_nvcc(ctx, src, out, options):
    context = ctx.attr.library[CcInfo].compilation_context
    args = ctx.actions.args()
    args.add_all(options + ["--std=c++20", "--expt-relaxed-constexpr", "-DNDEBUG"])

    # Left to itself, nvcc fuses a multiply with an add in one kernel and not in
    # the next, so a value that both compute would round in two ways.
    args.add("--fmad=false")
    for arch in _with_simulated_arch(ctx.attr._archs[_CudaArchsInfo].archs):
        args.add("--generate-code=arch=compute_{},code={}".format(arch.partition("_")[2], arch))
    args.add_all(context.defines, format_each = "-D%s")
    args.add_all(context.includes, format_each = "-I%s")
    args.add_all(context.system_includes, before_each = "-isystem")
    args.add_all(ctx.attr.copts)
    args.add(src)
    args.add("-o", out)
    ctx.actions.run(
        executable = ctx.executable._nvcc,
        arguments = [args],
        inputs = depset([src], transitive = [context.headers]),
        outputs = [out],
        mnemonic = "Nvcc",
        progress_message = "Compiling %s for the GPU" % src.short_path,
        use_default_shell_env = True,
    )

_NVCC_ATTRS = {
    "copts": attr.string_list(),
    "library": attr.label(providers = [CcInfo]),
    "_archs": attr.label(default = "//bazel:cuda_archs"),
    "_nvcc": attr.label(
        default = "@cuda//:nvcc",
        allow_files = True,
        executable = True,
        cfg = "exec",
    ),
}

def _nvcc_impl(ctx):
    fatbin = ctx.actions.declare_file(ctx.label.name + ".fatbin")
    _run_nvcc(ctx, ctx.file.src, fatbin, ["--fatbin"])
    return [DefaultInfo(files = depset([fatbin]))]

_nvcc = rule(
    implementation = _nvcc_impl,
    attrs = _NVCC_ATTRS | {"src": attr.label(allow_single_file = [".cu"])},
)

_ASSEMBLY = """\
  .section .rodata.{symbol}, "a"
  .balign 64
  .global {symbol}
  .type {symbol}, %object
{symbol}:
  .incbin "{path}"
.Lend:
  .size {symbol}, .Lend - {symbol}

  .balign 8
  .global {symbol}_size
  .type {symbol}_size, %object
{symbol}_size:
  .quad .Lend - {symbol}
  .size {symbol}_size, 8

  .section .note.GNU-stack, "", %progbits
"""

def _embed_impl(ctx):
    # Under this extension, cc_library makes the file an input of the assembler.
    data = ctx.actions.declare_file(ctx.label.name + ".inc")
    ctx.actions.symlink(output = data, target_file = ctx.file.fatbin)
    assembly = ctx.actions.declare_file(ctx.label.name + ".S")
    ctx.actions.write(assembly, _ASSEMBLY.format(symbol = ctx.attr.symbol, path = data.path))
    return [DefaultInfo(files = depset([assembly, data]))]

_embed = rule(
    implementation = _embed_impl,
    attrs = {
        # Sanitizer flags do not reach the exec configuration, so all builds
        # share one run of nvcc.
        "fatbin": attr.label(allow_single_file = True, cfg = "exec"),
        "symbol": attr.string(),
    },
)

def sluice_cuda_fatbin(name, src, symbol, hdrs = [], deps = [], copts = [], **kwargs):
    """A C++ library that holds `src` compiled for --//bazel:cuda_archs.

    It gives its dependents the macro SLUICE_CUDA_ARCHS, and defines:

        extern "C" const unsigned char <symbol>[];  // Aligned to 64 bytes.
        extern "C" const size_t <symbol>_size;

    Args:
      name: The library's name.
      src: A .cu file. Only its device code is kept.
      symbol: The name of the array.
      hdrs: Headers of this package that `src` includes.
      deps: Libraries whose headers `src` includes. They are not linked.
      copts: More options for nvcc.
      **kwargs: Passed to `cc_library`.
    """
    private = {
        "tags": ["manual"],
        "testonly": kwargs.get("testonly"),
        "visibility": ["//visibility:private"],
    }
    sluice_cc_library(name = name + "_headers", hdrs = hdrs, deps = deps, **private)
    _nvcc(name = name + "_nvcc", src = src, library = name + "_headers", copts = copts, **private)
    _embed(name = name + "_embed", fatbin = name + "_nvcc", symbol = symbol, **private)
    cc_library(
        name = name,
        srcs = [name + "_embed"],
        deps = [Label("//bazel:cuda_archs")],
        **kwargs
    )

def _nvcc_objects_impl(ctx):
    objects = []
    for src in ctx.files.srcs:
        objects.append(ctx.actions.declare_file("{}/{}.o".format(ctx.label.name, src.basename)))
        _run_nvcc(ctx, src, objects[-1], [
            "--compile",
            "--optimize=1",
            "--compress-mode=size",
            "--compiler-options=-fPIC,-fvisibility=hidden",
        ])
    return [DefaultInfo(files = depset(objects))]

_nvcc_objects = rule(
    implementation = _nvcc_objects_impl,
    attrs = _NVCC_ATTRS | {"srcs": attr.label_list(allow_files = [".cu", ".cc"])},
)

def _nvcc_shared_impl(ctx):
    library = ctx.actions.declare_file(ctx.label.name + "/" + ctx.attr.soname)
    args = ctx.actions.args()
    args.add_all(["--shared", "--cudart=" + ctx.attr.cudart, "--no-device-link", "-o", library])
    args.add("--linker-options=--exclude-libs=ALL,--strip-all,-z,defs,-z,nodelete,-soname=" + ctx.attr.soname)
    args.add_all(ctx.files.exports, format_each = "--linker-options=--version-script=%s")
    args.add_all(ctx.files.objects)
    ctx.actions.run(
        executable = ctx.executable._nvcc,
        arguments = [args],
        inputs = ctx.files.objects + ctx.files.exports,
        outputs = [library],
        mnemonic = "NvccLink",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([library]))]

_nvcc_shared = rule(
    implementation = _nvcc_shared_impl,
    attrs = {
        "cudart": attr.string(),
        "exports": attr.label(allow_single_file = True),
        "objects": attr.label_list(),
        "soname": attr.string(),
        "_nvcc": _NVCC_ATTRS["_nvcc"],
    },
)

def _built_once_impl(ctx):
    file = ctx.actions.declare_file(ctx.file.src.basename)
    ctx.actions.symlink(output = file, target_file = ctx.file.src)
    return [DefaultInfo(files = depset([file]))]

_built_once = rule(
    implementation = _built_once_impl,
    attrs = {"src": attr.label(allow_single_file = True, cfg = "exec")},
)

def sluice_cuda_shared_library(
        name,
        soname,
        srcs,
        hdrs,
        private_hdrs = [],
        deps = [],
        copts = [],
        runtime_for = None,
        exports = None,
        **kwargs):
    """Host and device code in a shared library with a private CUDA runtime.

    It loads on a machine without CUDA, and exports only what its sources give
    default visibility, so a program may use another CUDA runtime as well.

    Args:
      name: The name of the C++ library that links it. NAME_api has its headers
        alone.
      soname: The file's name.
      srcs: .cu and .cc files.
      hdrs: Headers for dependents, which need no nvcc.
      private_hdrs: Other headers of this package that `srcs` include.
      deps: Libraries that have only headers.
      copts: More options for nvcc.
      runtime_for: Another library of this kind. Its objects are linked again
        here, with `srcs` in place of NVIDIA's runtime.
      exports: A version script for the linker.
      **kwargs: Passed to `sluice_cc_library`.
    """
    private = {"tags": ["manual"], "visibility": ["//visibility:private"]}
    shared = private | {"visibility": kwargs.get("visibility")}
    objects = [name + "_objects"]
    if runtime_for:
        other = native.package_relative_label(runtime_for)
        objects.append(other.same_package_label(other.name + "_objects"))
        deps = deps + [other.same_package_label(other.name + "_api")]
    sluice_cc_library(name = name + "_api", hdrs = hdrs, deps = deps, **shared)
    sluice_cc_library(name = name + "_headers", hdrs = private_hdrs, deps = [name + "_api"], **private)
    _nvcc_objects(name = name + "_objects", srcs = srcs, copts = copts, library = name + "_headers", **shared)
    _nvcc_shared(
        name = name + "_nvcc",
        cudart = "none" if runtime_for else "static",
        exports = exports,
        objects = objects,
        soname = soname,
        **private
    )
    _built_once(name = name + "_file", src = name + "_nvcc", **private)
    sluice_cc_library(name = name, srcs = [name + "_file"], deps = [name + "_api"], **kwargs)
