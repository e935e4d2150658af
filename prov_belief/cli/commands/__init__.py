"""One module per subcommand. Each defines ``command``, and ``cli.app.COMMANDS`` lists it."""
