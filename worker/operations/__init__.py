"""One module for each thing that a user does, and the transaction that they share."""
