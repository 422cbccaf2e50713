"""Lightning under its older name, which is a package of its own."""

from fptc_tui.instrument.adapters.lightning import adapter_for

ADAPTER = adapter_for("pytorch-lightning", "pytorch_lightning")
