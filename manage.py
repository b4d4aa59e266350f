#!/usr/bin/env python
from sibyl.cli import main

if __name__ == "__main__":
    main()
