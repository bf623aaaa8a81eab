"""Makes runs in Python independent and repeatable, whatever generators a user's code holds."""
