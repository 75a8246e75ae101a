"""One module for each command. Its `configure` adds the options and names the handler."""
