"""Following sent orders to their final status. Nothing here sends or cancels."""
