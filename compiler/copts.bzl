"""What the compiler's sub-folders share."""

# The system's C++ compiler takes far longer over a program than this one does,
# so optimising it further would only slow the build.
COMPILER_COPTS = ["-O1"]
