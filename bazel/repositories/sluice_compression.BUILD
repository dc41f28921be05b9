load("@rules_cc//cc:defs.bzl", "cc_library")

# LZ4 and Zstandard, with which nvcc compresses the images of a fatbin.
cc_library(
    name = "compression",
    srcs = glob(["lib/*"]),
    hdrs = glob(["include/*"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
