"""Run each from the top of the checkout, on an idle machine: `python -m benchmarks.NAME`."""
