"""Packs programs into an archive that runs on a machine with no build tools."""

# The most seconds that all groups together, and that any one, may take.
_TOTAL_SECONDS = 1200
_GROUP_SECONDS = 480

# What `run` may spend beside its groups, on starting and on its archive.
_SPARE_SECONDS = 20

def step(
        name,
        program,
        seconds,
        args = "",
        rehearsal_args = None,
        alone = False,
        shards = 1,
        exit_code = 0,
        needs_gpu = False):
    """Something that the bundle's `run` does, in a process and a folder of its own.

    Args:
      name: Its name in the summary.
      program: The label of a binary or a test.
      seconds: Its time limit.
      args: Its arguments, split at spaces. Bundled files are in data/.
      rehearsal_args: Its arguments on any backend but cuda, if they differ.
      alone: Whether nothing may run beside it, as when it measures. Its output
        then goes into the summary. Other steps in a row run side by side.
      shards: How many steps share its test cases.
      exit_code: The code with which it passes.
      needs_gpu: Whether it is skipped on every backend but cuda.

    Returns:
      An element of the `steps` of `group`.
    """
    label = native.package_relative_label(program)

    # Tests of different packages share names.
    binary = label.name
    if binary.endswith("_test"):
        binary = label.package.rpartition("/")[2] + "_" + binary
    rows = []
    for shard in range(shards):
        rows.append("|".join([
            name if shards == 1 else "{}_{}".format(name, shard + 1),
            "cuda" if needs_gpu else "any",
            "alone" if alone else "beside",
            str(seconds),
            str(exit_code),
            "{}/{}".format(shard, shards),
            binary,
            args,
            args if rehearsal_args == None else rehearsal_args,
        ]))
    return struct(program = program, binary = binary, rows = rows)

def group(name, share, steps, limit = _GROUP_SECONDS):
    """The steps that one argument of `run` selects.

    Args:
      name: That argument.
      share: The seconds that earlier groups must leave for it.
      steps: What it runs, in order.
      limit: The most seconds that it takes, if earlier groups leave more.

    Returns:
      An element of the `groups` of `gpu_bundle`.
    """
    if not share <= limit or limit > _GROUP_SECONDS:
        fail("group {} needs share <= limit <= {}".format(name, _GROUP_SECONDS))
    return struct(name = name, share = share, limit = limit, steps = steps)

def _archive_impl(ctx):
    archive = ctx.actions.declare_file(ctx.label.name + ".tar.gz")
    steps = ctx.actions.declare_file(ctx.label.name + ".steps")
    ctx.actions.write(steps, "".join([line + "\n" for line in ctx.attr.lines]))
    programs = [p[DefaultInfo].files_to_run.executable for p in ctx.attr.programs]
    args = ctx.actions.args()
    args.add_all([archive, ctx.file._run, steps, ctx.executable._python])
    for program, binary in zip(programs, ctx.attr.binaries):
        args.add_all([program, binary])
    args.add("--")
    args.add_all(ctx.files.data)
    ctx.actions.run(
        executable = ctx.file._pack,
        arguments = [args],
        # The runfiles hold the programs' shared libraries.
        inputs = depset(
            [ctx.file._run, steps] + programs + ctx.files.data,
            transitive = [p[DefaultInfo].default_runfiles.files for p in ctx.attr.programs],
        ),
        tools = [ctx.executable._python],
        outputs = [archive],
        mnemonic = "Bundle",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]), runfiles = ctx.runfiles([archive]))]

_archive = rule(
    implementation = _archive_impl,
    attrs = {
        "binaries": attr.string_list(doc = "The programs' names in the archive."),
        "data": attr.label_list(allow_files = True),
        "lines": attr.string_list(),
        "programs": attr.label_list(),
        "_pack": attr.label(default = ":pack", allow_single_file = True),
        "_python": attr.label(default = "@sluice_python//:python", allow_single_file = True, executable = True, cfg = "exec"),
        "_run": attr.label(default = ":run", allow_single_file = True),
    },
)

def gpu_bundle(name, groups, data, **kwargs):
    """Makes NAME.tar.gz, which unpacks to the folder NAME.

    Args:
      name: The target's name.
      groups: What `run` runs, in order. Their programs go in bin/.
      data: Files for data/. A wheel is unpacked into site/ instead.
      **kwargs: Common attributes.
    """
    left = _TOTAL_SECONDS - _SPARE_SECONDS
    lines = ["total|{}".format(left)]
    binaries = {}
    for each in groups:
        left -= each.share
        lines.append("group|{}|{}|{}".format(each.name, each.share, each.limit - _SPARE_SECONDS))
        for part in each.steps:
            binaries[part.program] = part.binary
            lines += ["step|{}|{}".format(each.name, row) for row in part.rows]
    if left < 0:
        fail("the groups' shares are {} s too long".format(-left))
    _archive(
        name = name,
        binaries = binaries.values(),
        data = data,
        lines = lines,
        programs = binaries.keys(),
        testonly = True,
        **kwargs
    )
