import resource


def allow_open_files(wanted: int) -> int:
    """Raise this process's limit as far as is wanted and allowed. Return how many it may have."""
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if not 0 < files < wanted:
        return wanted
    files = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, most))
    return files
