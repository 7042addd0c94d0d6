"""What is said of a study, as plain data: findings, their plots and their waterfalls."""
