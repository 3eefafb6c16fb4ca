"""Plans: what a model or an assistant found out once, kept so that later runs need neither."""
