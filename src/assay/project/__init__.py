"""What a project declares in assay.toml, and what this machine offers it: targets, the pool and clusters."""
