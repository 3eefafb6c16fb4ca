"""What the specification asks of a server: the catalogue of rules, and the watcher that applies them to messages."""
