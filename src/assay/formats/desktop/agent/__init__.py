"""A language model or a chat assistant, for the sentences that no phrase or plan covers."""
