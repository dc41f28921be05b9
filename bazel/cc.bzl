"""C++ rules that add the project's warnings and its "sluice/" include prefix.

They compile their sources in batches.
Arguments that are not named here go to the native rule unchanged.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools/precompiled:precompiled.bzl", "precompiled_for")
load(":batches.bzl", "in_batches")

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-Wno-unused-parameter",
    # GCC 12 reports overlaps in plain std::string concatenation.
    "-Wno-restrict",
    # GCC takes the files of a batch for headers.
    "-Wno-subobject-linkage",
]

# Optimising googletest's macro expansions fully costs more time than it saves.
_TEST_COPTS = ["-O1"]

def _prefixed_library(**kwargs):
    cc_library(include_prefix = "sluice", strip_include_prefix = "/", **kwargs)

def _private_headers(name, srcs):
    """Returns the deps that give the headers among `srcs` their prefix."""
    headers = [s for s in srcs if s.endswith(".h")] if type(srcs) == "list" else []
    if not headers:
        return []
    _prefixed_library(
        name = name + "_private_headers",
        hdrs = headers,
        visibility = ["//visibility:private"],
    )
    return [name + "_private_headers"]

def sluice_cc_library(name, srcs = [], deps = [], implementation_deps = [], copts = [], **kwargs):
    """A library whose header `a/b.h` is included as "sluice/a/b.h"."""
    flags, precompiled = precompiled_for(copts if srcs else None)
    sources, batched = in_batches(name, srcs)
    _prefixed_library(
        name = name,
        srcs = sources,
        deps = deps + _private_headers(name, srcs),
        implementation_deps = implementation_deps + precompiled + batched,
        copts = _COPTS + copts + flags,
        **kwargs
    )

def sluice_cc_binary(name, srcs = [], deps = [], copts = [], **kwargs):
    """A program, or with `linkshared` a shared library."""
    sources, batched = in_batches(name, srcs)
    cc_binary(
        name = name,
        srcs = sources,
        deps = deps + batched + _private_headers(name, srcs) + [Label("//bazel:sanitizer_defaults")],
        copts = _COPTS + copts,
        **kwargs
    )

def sluice_cc_test(name, srcs = [], deps = [], copts = [], size = "small", **kwargs):
    """A googletest program, with gmock and a `main` unless it has its own.

    The tag `no_sanitizer` keeps it out of --config=tsan and --config=asan, and
    `single_threaded` out of the first.
    """
    flags, precompiled = precompiled_for(_TEST_COPTS + copts)
    sources, batched = in_batches(name, srcs)
    cc_test(
        name = name,
        srcs = sources,
        deps = deps + precompiled + batched + _private_headers(name, srcs) + [Label("//bazel:test_main")],
        copts = _COPTS + _TEST_COPTS + copts + flags,
        size = size,
        **kwargs
    )

def sluice_gpu_test(name, tags = [], env = {}, env_inherit = [], **kwargs):
    """A test that needs a GPU: always built, but run only by --config=cuda."""
    sluice_cc_test(
        name = name,
        # "external" reruns the test every time. "no-cache" would also keep
        # its compilation out of the disk cache.
        tags = tags + ["external", "gpu"],
        env = {"SLUICE_BACKEND": "cuda"} | env,
        env_inherit = env_inherit + ["CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"],
        **kwargs
    )
