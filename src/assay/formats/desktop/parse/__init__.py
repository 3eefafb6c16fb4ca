"""From a Markdown file to a Scenario, and from its sentences to checks and actions."""
