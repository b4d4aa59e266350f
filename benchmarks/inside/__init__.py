"""What runs in the processes of the install that is measured."""

# At the venue `Troubled`: an order's quantity, and its venue id.
LOSES_ITS_REPLY, NOT_FOUND = "0.00777", "not-found"
