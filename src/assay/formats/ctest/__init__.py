"""CTest build trees.

plugin.py finds a tree, listing.py asks ctest for its tests, specs.py makes cases of them, and policy.py runs and judges
one, with the variables of environment.py and the patterns of output.py. order.py says which test starts when.
command.py is `assay ctest`.
"""
