"""Every measured figure, beside its peers. Run `python -m benchmarks --help`."""
