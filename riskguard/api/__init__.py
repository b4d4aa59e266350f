"""The REST endpoints under /risk."""
