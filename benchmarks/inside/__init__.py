"""What runs in the processes of the install that is measured."""
