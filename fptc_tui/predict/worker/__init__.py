"""The process that runs trial fits for the caller, confined, so that none can hang it or leave a trace."""
