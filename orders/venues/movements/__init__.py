"""Each venue's deposits, withdrawals, internal transfers and income, read from its raw replies.

A row of a type that a module does not name is left out, as is one that cannot be read.
"""
