"""The command line: starts the server, and is otherwise its HTTP client."""
