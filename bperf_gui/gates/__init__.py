"""What a CI job asks of a study: budgets, indicators and regressions."""
