"""The scoreboard: the share of cases that each target passes, by feature."""
