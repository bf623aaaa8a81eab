"""What any agent can do besides `act` and `update`, each written once over all states."""
