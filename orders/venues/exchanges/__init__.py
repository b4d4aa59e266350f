"""One module for each venue, which states how it differs from the shared base classes."""
