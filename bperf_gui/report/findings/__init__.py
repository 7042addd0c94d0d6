"""What the indicators have found, in words, tables and plots."""
