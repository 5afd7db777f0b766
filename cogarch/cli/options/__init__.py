"""Options and parameter types that several subcommands share."""
