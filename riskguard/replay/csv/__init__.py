"""Reading a CSV of past orders, as spreadsheets and brokers write it."""
