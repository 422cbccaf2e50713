"""What a fit is, what it must do, and what that costs on a machine. Nothing here fits a model."""
