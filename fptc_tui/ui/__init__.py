"""The Textual app. It starts and watches the runner, and never fits anything itself."""
