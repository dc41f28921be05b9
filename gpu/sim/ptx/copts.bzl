"""Options for the parts of the PTX engine that run for every instruction."""

# Tests run whole models through the engine, so it is optimised in every
# configuration. A register is read as whatever type an instruction names.
ENGINE_COPTS = [
    "-O2",
    "-ftree-vectorize",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
]
