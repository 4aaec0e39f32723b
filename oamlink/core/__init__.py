"""Units, errors, settings, storage, the cache and the workers."""
