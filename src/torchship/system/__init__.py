"""Everything that touches this machine: the store, the network, child processes, output files."""
