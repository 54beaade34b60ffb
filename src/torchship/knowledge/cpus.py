"""The CPU generations that a program can declare as its baseline."""

BASELINES = ("x86-64", "nehalem", "sandybridge", "haswell")
DEFAULT_BASELINE = BASELINES[0]
EMULATED = {"nehalem": "Nehalem", "sandybridge": "SandyBridge", "haswell": "Haswell"}
"""With QEMU's name for each."""

# Oldest first. The extra ones are those that MKL has kernels for.
GENERATIONS = ("x86-64", "core2", "nehalem", "sandybridge", "haswell", "avx512", "avx10")
