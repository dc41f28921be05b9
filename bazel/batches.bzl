"""Compiles a target's sources in batches, which more than halves the time.

Most of the work of compiling a small file goes to the headers and templates
that it shares with its neighbours. A batch is one translation unit that
includes several files, and so does that work once.

The files of a target therefore share one anonymous namespace, and need distinct
names in it. clang-tidy still reads each file alone, so a file cannot come to
rely on another's includes.
"""

load("@rules_cc//cc:defs.bzl", "cc_library")

# Larger batches gain little, and make the rebuild after an edit slower.
_MOST_FILES = 12

BatchInfo = provider("A generated source that includes others.", fields = ["file", "sources"])

def _batch_impl(ctx):
    file = ctx.actions.declare_file(ctx.label.name + ".cc")

    # The root of the file's own repository is on the include path.
    root = "../{}/".format(ctx.label.repo_name)
    paths = [source.short_path.removeprefix(root) for source in ctx.files.srcs]
    ctx.actions.write(file, "".join(['#include "{}"\n'.format(path) for path in paths]))
    return [DefaultInfo(files = depset([file])), BatchInfo(file = file, sources = ctx.files.srcs)]

_batch = rule(
    implementation = _batch_impl,
    attrs = {"srcs": attr.label_list(allow_files = [".cc"])},
)

def in_batches(name, srcs):
    """Groups the .cc files among `srcs`.

    Args:
      name: The name of the target that compiles them.
      srcs: That target's sources.

    Returns:
      The sources to compile instead, and the private dependencies they need.
    """
    if type(srcs) != "list":
        return srcs, []
    sources = [s for s in srcs if s.endswith(".cc")]
    if len(sources) < 2:
        return srcs, []

    private = {"tags": ["manual"], "visibility": ["//visibility:private"]}
    count = (len(sources) + _MOST_FILES - 1) // _MOST_FILES
    batches = ["{}_batch_{}".format(name, i + 1) for i in range(count)]
    for i, batch in enumerate(batches):
        begin, end = i * len(sources) // count, (i + 1) * len(sources) // count
        _batch(name = batch, srcs = sources[begin:end], **private)
    cc_library(name = name + "_batched", textual_hdrs = sources, **private)
    chosen = select({Label("//bazel:no_batches"): sources, "//conditions:default": batches})
    return [s for s in srcs if s not in sources] + chosen, [name + "_batched"]
