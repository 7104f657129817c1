"""Which GPUs work, how they are set up, and how many runs each can hold."""
