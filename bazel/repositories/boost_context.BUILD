load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "context",
    srcs = glob(["lib/*"]),
    hdrs = glob(["include/**"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
