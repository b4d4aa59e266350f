"""Each kind of plan, as a pure function from its situation to its next step."""
