"""What an evaluation or a sweep found: its tables, plots and files."""
