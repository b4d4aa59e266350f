"""The kill switch, and requests for a limit increase."""
