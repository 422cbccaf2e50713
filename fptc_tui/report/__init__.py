"""Each table and figure is built once here, and shown by the app, the terminal and every export."""
