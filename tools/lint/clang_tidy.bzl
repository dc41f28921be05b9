"""Runs clang-tidy as a cached build step.

Most checks run once for each batch of sources, and so look at the headers of
those once. Each file of a batch is also read alone, for the few checks that
need that and to show that it compiles by itself.

Half of the time would go to parsing the same outside headers, in which it
reports nothing. So they are precompiled, without the bodies of their functions.
A file gets a preamble only if it includes all of it anyway, which keeps a
missing #include an error.
"""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//bazel:batches.bzl", "BatchInfo")
load("//bazel/repositories:installed.bzl", "source_path")

# A file takes the first that fits.
PREAMBLES = {
    "test_preamble": ["absl/status/statusor.h", "gmock/gmock.h"],
    "proto_preamble": ["absl/status/statusor.h", "google/protobuf/message.h"],
    "threads_preamble": [
        "absl/container/inlined_vector.h",
        "absl/status/statusor.h",
        "complex",
        "condition_variable",
        "mutex",
        "thread",
    ],
    "status_preamble": ["absl/status/statusor.h"],
}

# In a batch, these would miss findings or make up some.
_CHECKS_OF_ONE_FILE = [
    "bugprone-suspicious-include",
    "misc-unused-alias-decls",
    "misc-unused-using-decls",
    "readability-duplicate-include",
]

# The environment's folder is named after its versions, so another clang-tidy
# changes these texts and misses the cache. With this PWD, the paths that a
# preamble records are valid in every sandbox.
_CLANG = """\
#!/bin/sh
PWD=/proc/self/cwd exec "{bin}/clang-22" --driver-mode=g++ "$@"
"""

_CLANG_TIDY = """\
#!/bin/sh
# Usage: clang_tidy STAMP CONFIG CHECKS SOURCE 'PREAMBLE...' FLAG...
stamp=$1 config=$2 checks=$3 source=$4 preambles=$5
shift 5
included=$("{bin}/clang-22" --driver-mode=g++ -M "$@" "$source" | tr '\\n' ' ')
for preamble in $preambles; do
  while read -r _ header; do
    header=${{header#<}}
    case $included in
      *"/${{header%>}} "*) ;;
      *) continue 2 ;;
    esac
  done <"${{preamble%.pch}}"
  set -- "$@" -include-pch "$preamble"
  break
done
PWD=/proc/self/cwd "{bin}/clang-tidy" --quiet "--config-file=$config" \\
  "--checks=$checks" "$source" -- "$@" >"$stamp" 2>&1 && exit
cat "$stamp" >&2
exit 1
"""

def _repository_impl(ctx):
    result = ctx.execute(
        [source_path(ctx, "tools/setup/environment"), ctx.path(Label(":environment.yml"))],
        quiet = False,
        timeout = 3600,
    )
    if result.return_code:
        fail(result.stderr)
    ctx.watch(Label(":environment.yml"))
    folder = result.stdout.strip() + "/bin"
    ctx.file("clang", _CLANG.format(bin = folder))
    ctx.file("clang_tidy", _CLANG_TIDY.format(bin = folder))
    ctx.file("BUILD.bazel", 'exports_files(["clang", "clang_tidy"])\n', executable = False)

clang_tidy_repository = repository_rule(
    doc = "Installs clang-tidy when the aspect first needs it.",
    implementation = _repository_impl,
    environ = ["SLUICE_CACHE_DIR"],
)

def _compiler_flags(ctx, context, copts = []):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + copts,
        include_directories = context.includes,
        quote_include_directories = context.quote_includes,
        system_include_directories = context.system_includes,
        preprocessor_defines = depset(transitive = [context.defines, context.local_defines]),
    )
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = CPP_COMPILE_ACTION_NAME,
        variables = variables,
    )

    # Clang reads the real compiler's standard library, but its own intrinsics.
    # Warnings are the real compiler's job.
    return [f for f in flags if f != "-fno-canonical-system-headers"] + ["-w", "-nostdlibinc"] + [
        ("-isystem" if "/c++/" in folder else "-idirafter") + folder
        for folder in toolchain.built_in_include_directories
        if "/c++/" in folder or "/lib/gcc/" not in folder
    ]

def _merged_context(targets):
    return cc_common.merge_compilation_contexts(
        compilation_contexts = [target[CcInfo].compilation_context for target in targets],
    )

def _tool(label):
    return attr.label(default = label, allow_files = True, executable = True, cfg = "exec")

_TOOLCHAIN = {"_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain")}

def _preamble_impl(ctx):
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.write(header, "".join(["#include <{}>\n".format(h) for h in ctx.attr.headers]))
    compiled = ctx.actions.declare_file(header.basename + ".pch")
    context = _merged_context(ctx.attr.deps)
    ctx.actions.run(
        executable = ctx.executable._clang,
        arguments = _compiler_flags(ctx, context) +
                    ["-Xclang", "-skip-function-bodies", "-Xclang", "-fno-pch-timestamp"] +
                    ["-xc++-header", header.path, "-o", compiled.path],
        inputs = depset([header], transitive = [context.headers]),
        outputs = [compiled],
        mnemonic = "ClangTidyPreamble",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([header, compiled]))]

preamble = rule(
    implementation = _preamble_impl,
    attrs = _TOOLCHAIN | {
        "deps": attr.label_list(providers = [CcInfo]),
        "headers": attr.string_list(),
        "_clang": _tool("@clang_tidy//:clang"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def _jobs(rule):
    """Lists each file to read, the sources in it, and changes to the checks."""
    batches = [target[BatchInfo] for target in rule.attr.srcs if BatchInfo in target]
    jobs = [(file, [file], []) for file in rule.files.srcs if file.is_source and file.extension == "cc"]
    for batch in batches:
        jobs.append((batch.file, batch.sources, ["-" + check for check in _CHECKS_OF_ONE_FILE]))
        jobs += [(file, [file], ["-*"] + _CHECKS_OF_ONE_FILE) for file in batch.sources if file.is_source]
    return jobs

def _aspect_impl(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test"):
        return []
    context = _merged_context([target] + [
        dep
        for dep in getattr(ctx.rule.attr, "implementation_deps", [])
        if dep.label.package != "tools/precompiled"
    ])

    # A preamble serves one set of options, and the others only tune the code.
    copts = [o for o in ctx.rule.attr.copts if o.startswith(("-D", "-I", "-m"))]
    flags = _compiler_flags(ctx, context, copts)
    preambles = [] if copts else ctx.files._preambles
    choices = " ".join([file.path for file in preambles if file.extension == "pch"])

    # Leaving out the other sources keeps a result valid when they change.
    shared = depset([ctx.file._config] + preambles + [
        file
        for file in ctx.rule.files.srcs + context.headers.to_list()
        if file.extension != "cc"
    ])
    stamps = []
    for source, included, checks in _jobs(ctx.rule):
        stamp = ctx.actions.declare_file("_tidy/{}/{}.txt".format(ctx.label.name, source.short_path))
        ctx.actions.run(
            executable = ctx.executable._clang_tidy,
            arguments = [stamp.path, ctx.file._config.path, ",".join(checks), source.path, choices] + flags,
            inputs = depset([source] + included, transitive = [shared]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Running clang-tidy on " + source.short_path,
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _aspect_impl,
    attrs = _TOOLCHAIN | {
        "_clang_tidy": _tool("@clang_tidy"),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_preambles": attr.label_list(default = [Label(":" + name) for name in PREAMBLES]),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
