"""The checks and the arithmetic behind them: plain Python, with no Django, clock or I/O."""
